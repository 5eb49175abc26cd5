"""Completes /commands, /skills, models, and @mentions of the workspace's files."""

import re
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from sayso.models.base import Model
from sayso.models.endpoints import profile_names
from sayso.protocol import SaysoError
from sayso.protocol.operations.status import CompletePath
from sayso.protocol.text import printable
from sayso.ui.commands.table import COMMANDS
from sayso.ui.context import Context
from sayso.ui.text import one_line

SLASH = re.compile(r"/([\w:.-]*)")
MODEL = re.compile(r"/model +(\S*)")


class LineCompleter(Completer):
    """Offers the built-in commands at once, then what the tool server knows."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._models: dict[Model, list[str]] = {}  # what each one's endpoint lists

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        if typed := SLASH.fullmatch(document.text_before_cursor):
            for command in COMMANDS:
                if command.slash and command.name.startswith(typed[1]):
                    yield Completion(command.name, -len(typed[1]), display_meta=command.help)

    async def get_completions_async(
        self, document: Document, event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, event):
            yield completion
        if typed := SLASH.fullmatch(document.text_before_cursor):
            taken = {command.name for command in COMMANDS if command.slash}
            with suppress(SaysoError):
                for name, about in (await self._context.skills()).items():
                    if name.startswith(typed[1]) and name not in taken:
                        yield Completion(printable(name), -len(typed[1]), None, one_line(about))
        if typed := MODEL.fullmatch(document.text_before_cursor):
            for name in await self._model_names():
                if typed[1].lower() in name.lower():
                    yield Completion(printable(name), -len(typed[1]))
        if typed := re.search(r"(?<!\S)@(\S*)$", document.current_line_before_cursor[-300:]):
            try:
                found = await self._context.ask_server(CompletePath(typed[1]))
            except SaysoError:
                return
            for path in map(printable, found["paths"]):
                yield Completion(f'"{path}"' if " " in path else path, -len(typed[1]), path)

    async def _model_names(self) -> list[str]:
        listed: list[str] = []
        with suppress(SaysoError):
            model = self._context.agent.model
            if model not in self._models:
                self._models[model] = []  # so a failure is not tried again at each key
                self._models[model] = [found.name for found in await model.others()]
            # After `/model ollama:a`, a bare `b` would go to the default provider.
            profile = model.choice.partition(":")[0]
            is_profile = profile in profile_names(self._context.settings)
            listed = [f"{profile}:{name}" if is_profile else name for name in self._models[model]]
        return [*listed, *profile_names(self._context.settings), "local"]
