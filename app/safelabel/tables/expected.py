"""What is known of a table before it is read, which settles many a guess."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from safelabel.tables.schema import Schema
from safelabel.tables.spelling import name_key


@dataclass(frozen=True)
class Expected:
    names: tuple[str, ...] = ()
    """They tell the header from a title above it, and a column from an object to open up."""
    id_column: str = "id"
    label_column: str | None = None
    """None for rows to predict."""
    lists: tuple[str, ...] = ()
    """The columns in which one cell is a list."""
    layouts: tuple[tuple[str, ...], ...] = ()
    """The columns that a matrix without names may have, in their order."""

    @classmethod
    def of(cls, schema: Schema) -> Self:
        types = schema.declared | {column.name: column.type for column in schema.columns}
        vectors = tuple(name for name, kind in types.items() if kind == "vector")
        lists = (*vectors, *schema.notation.tag_lists)
        return cls(tuple(schema.names), schema.id_column, schema.label_column, lists)

    def __contains__(self, name: str) -> bool:
        return name_key(name) in self.keys

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(map(name_key, self.names))

    @cached_property
    def short_keys(self) -> dict[str, str]:
        """The columns whose cells must be short, so that a reader can stop at a long one."""
        if self.label_column is None:
            return {}
        return {name_key(self.id_column): "an id", name_key(self.label_column): "a label"}

    def members_of(self, name: str) -> list[str]:
        """The columns, such as `meta.page`, that came from an object of this name."""
        return self._members.get(name_key(name), [])

    def is_whole(self, name: str) -> bool:
        """Whether an object of this name is one cell, as in a column that is declared `ignore`."""
        return name in self and not self.members_of(name)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        members: dict[str, list[str]] = {}
        for name in dict.fromkeys(self.names):
            parent = name
            while parent := parent.rpartition(".")[0]:
                members.setdefault(name_key(parent), []).append(name)
        return members
