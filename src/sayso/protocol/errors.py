"""The failures that are shown to a person as they are."""

from sayso.protocol.json_values import Json


class SaysoError(Exception):
    """A failure whose message names the cause and the fix, so it is shown with no traceback."""


class UsageError(SaysoError):
    """A flag or a setting is wrong."""


class Refusal(SaysoError):
    """A request that a server turns down, with the HTTP status that says why."""

    def __init__(self, status: int, detail: str, **facts: object) -> None:
        super().__init__(detail)
        self.status = status
        self.body: Json = {"detail": detail, **facts}
