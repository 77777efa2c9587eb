"""How long the log of predictions keeps its entries."""

from datetime import datetime, timedelta

from sqlalchemy import func, select

from safelabel.db.base import now
from safelabel.db.engine import Database
from safelabel.models.sweeping import delete_some
from safelabel.models.tables import LoggedPrediction, ModelLine


def sweep_expired(db: Database) -> None:
    entry = LoggedPrediction
    oldest = select(func.min(entry.predicted_at)).filter_by(model=ModelLine.name).scalar_subquery()
    with db.read() as session:
        ages = select(ModelLine.name, ModelLine.log_days, oldest).where(oldest.is_not(None))
        models = session.execute(ages).all()
    for name, days, first in models:
        expired = (entry.model == name) & (entry.predicted_at < oldest_kept(days))
        while first < oldest_kept(days) and delete_some(db, entry.number, expired):
            pass


def oldest_kept(days: int) -> datetime:
    return now() - timedelta(days=days)
