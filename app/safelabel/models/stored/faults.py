"""Why a stored model is refused. None is ever read in part."""

from safelabel.errors import ConflictError


class UnreadableModelError(ConflictError):
    def __init__(self, fault: str) -> None:
        super().__init__(
            f"The stored model cannot be read: {fault}. If a newer safelabel stored it, upgrade. "
            "Otherwise it is damaged: restore it from a backup, or train it again."
        )
        self.fault = fault
