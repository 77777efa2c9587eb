"""What a model records of its sentence encoder."""

from dataclasses import dataclass

MOST_TOKENS = 256
MOST_CHARACTERS = 4_096
"""Far more than those tokens cover in prose. It spares the tokenizer a giant cell."""


def as_read(text: str, most_characters: int = MOST_CHARACTERS) -> str:
    cut = text.strip()[:most_characters]
    # JSON can carry half a surrogate pair, which UTF-8 cannot.
    return cut if cut.isascii() else cut.encode(errors="replace").decode()


@dataclass(frozen=True)
class EncoderId:
    """All that an embedding depends on, besides its text."""

    name: str
    """For people: the name on the hub, or the last component of the folder."""
    sha256: str
    """Of the weights and the tokenizer together."""
    width: int
    most_tokens: int
    most_characters: int = MOST_CHARACTERS
