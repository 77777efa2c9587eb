"""The version that an audit is about, and ways into its samples."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Self

from sqlalchemy import select

from safelabel.datasets.snapshot import Snapshot
from safelabel.db.engine import Database
from safelabel.learning.numerics.arrays import Floats, Ints
from safelabel.models.cache import LoadedVersion, ModelCache
from safelabel.models.service import find_version, require_published
from safelabel.models.tables import Sample

_RANKS_PER_QUERY = 5_000


@dataclass(frozen=True, kw_only=True)
class AuditedVersion(LoadedVersion):
    db: Database
    snapshot: Snapshot
    erased_rows: int

    @classmethod
    def load(cls, db: Database, cache: ModelCache, name: str, reference: str) -> Self:
        with db.read() as session:
            version = find_version(session, name, reference)
            snapshot = Snapshot.model_validate(version.snapshot)
        artifact, number = cache.get(str(version.blob_id)), version.number or 0
        loaded = (name, number, artifact, cache.sentences, version.id)
        return cls(*loaded, db=db, snapshot=snapshot, erased_rows=version.erased_rows)

    def samples_at(self, places: Iterable[int]) -> dict[int, Sample]:
        """The samples at these places among the kept rows, in the same order, less any erased."""
        at_rank = {int(self.artifact.kept_rows.ranks[place]): int(place) for place in places}
        ranks = list(at_rank)
        found: dict[int, Sample] = {}
        with self.db.read() as session:
            for start in range(0, len(ranks), _RANKS_PER_QUERY):
                wanted = Sample.rank.in_(ranks[start : start + _RANKS_PER_QUERY])
                query = select(Sample).where(Sample.version_id == self.version_id, wanted)
                found |= {sample.rank: sample for sample in session.scalars(query)}
            if len(found) < len(ranks):
                require_published(session, self.version_id)
        return {place: found[rank] for rank, place in at_rank.items() if rank in found}

    def first_samples(self, places: Ints, count: int) -> dict[int, Sample]:
        """Of the first so many places whose rows have not been erased."""
        return dict(islice(self.samples_at(places[: count + self.erased_rows]).items(), count))

    def by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.artifact.header.classes, values.tolist(), strict=True))
