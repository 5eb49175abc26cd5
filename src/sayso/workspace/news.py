"""What happens between calls, such as a background job that fails."""

from collections.abc import Callable, Iterable
from typing import Literal

from sayso.protocol import Caller, Json
from sayso.protocol.result_fields import NEWS, NOTICE
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

Audience = Literal["model", "user"]
Source = Callable[[Caller, Audience], Iterable[str]]  # gives each piece of news once an audience


class News:
    """Asks its sources what a caller has not heard yet."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.sources: list[Source] = []

    def take(self, caller: Caller, audience: Audience) -> str:
        news = "\n".join(text for source in self.sources for text in source(caller, audience))
        return news and self._workspace.part(Secrets).redact(news)

    def fields(self, caller: Caller) -> Json:
        """What joins the result of a model's call."""
        if not caller.is_model:
            return {}
        fields = {NEWS: self.take(caller, "model"), NOTICE: self.take(caller, "user")}
        return {name: text for name, text in fields.items() if text}
