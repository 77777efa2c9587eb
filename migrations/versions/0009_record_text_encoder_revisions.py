"""Record the commit that the model hub gave for a text encoder's name."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_ITS_COMMIT = "751bff37182d3f1213fa05d7196b954e230abad9"
_ITS_SHA256 = "f6da9f44fa963a10996f43db4ece3b97750afee0f0a16d6f0c9f5137f4e3e136"


def upgrade() -> None:
    op.add_column("text_encoder_names", sa.Column("revision", sa.Text()))
    names = sa.table("text_encoder_names", *map(sa.column, ("name", "sha256", "revision")))
    is_default = sa.and_(names.c.name == _DEFAULT, names.c.sha256 == _ITS_SHA256)
    op.execute(names.update().where(is_default).values(revision=_ITS_COMMIT))
    # The others were fetched without the files that say how to pool, so new jobs must fetch them
    # again. Stored versions find theirs by hash.
    op.execute(names.delete().where(~is_default))
