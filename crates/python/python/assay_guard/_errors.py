"""What a guarded call raises in place of its result."""

from ._payloads import Decision


class Refused(Exception):
    """The call did not run. `str()` is written for the model, and `decision` is the payload."""

    def __init__(self, message: str, decision: Decision) -> None:
        super().__init__(message, decision)
        self.decision = decision

    def __str__(self) -> str:
        return str(self.args[0])


class Withheld(Refused):
    """Unlike with any other `Refused`, the call did run. A rule for results keeps its result from the caller."""
