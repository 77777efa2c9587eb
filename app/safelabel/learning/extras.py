"""What the default learner takes beside the feature matrix."""

from dataclasses import dataclass
from typing import Protocol, Self

from safelabel.arrays import Bools, Floats, Ints
from safelabel.features.blocks import Extras, Texts


class Points:
    """Scaled rows, with any text."""

    def __init__(self, features: Floats, texts: Texts | None = None) -> None:
        self.features, self.texts = features, texts

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.features[rows], self.texts and self.texts[rows])


class ExtraSource(Protocol):
    """The extras of the training rows. They are made on demand, as all at once may not fit."""

    @property
    def baseline_blocks(self) -> Ints:
        """(d',) the column that each of the baseline's features came from."""

    def __call__(self, rows: Ints) -> Extras: ...


@dataclass(frozen=True)
class SomeExtras:
    """Those of some of a source's rows."""

    source: ExtraSource
    rows: Ints

    @property
    def baseline_blocks(self) -> Ints:
        return self.source.baseline_blocks

    def __call__(self, rows: Ints) -> Extras:
        return self.source(self.rows[rows])
