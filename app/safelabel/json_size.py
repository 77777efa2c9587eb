"""How much a JSON text would become, told without parsing it. A few bytes make a large object."""

from typing import NamedTuple

import numpy as np

from safelabel.errors import TooLargeError


class JsonLimits(NamedTuple):
    values: int
    containers: int
    """Lists and objects."""
    fields: int

    def check(self, text: bytes) -> None:
        # Only a text that seems too large is worth telling from the punctuation in its strings.
        if self._fault(text) and (fault := self._fault(_outside_strings(text))):
            raise TooLargeError(f"The body has over {fault}, the limit for such a request.")

    def _fault(self, text: bytes) -> str | None:
        for what, marks, limit in (
            ("values", b",", self.values),
            ("lists and objects", b"[{", self.containers),
            ("fields", b":", self.fields),
        ):
            if len(text) > limit and sum(map(text.count, marks)) > limit:
                return f"{limit:,} {what}"
        return None


def _outside_strings(text: bytes) -> bytes:
    codes = np.frombuffer(text.replace(b"\\\\", b"").replace(b'\\"', b""), np.uint8)
    is_inside = codes == ord('"')
    np.logical_xor.accumulate(is_inside, out=is_inside)
    return bytes(codes[np.logical_not(is_inside, out=is_inside)])
