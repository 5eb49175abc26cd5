"""The embedded model: llama.cpp in this process."""

import importlib.util
from typing import TYPE_CHECKING

from sayso.events import AssistantMessage, Emit, Notice, Waiting
from sayso.models.base import CallStyle, Model, Request
from sayso.protocol import UsageError

if TYPE_CHECKING:
    from sayso.models.embedded.engine import Engine

DOWNLOAD_SIZE = "2.5 to 6.2 GB"
INSTALL_FIX = 'Add it with `uv tool install ".[local]"`, except on Alpine or before macOS 13.'


def has_engine() -> bool:
    return importlib.util.find_spec("xllamacpp") is not None


class EmbeddedModel(Model):
    """`spec` is a GGUF file or a repository on the hub; empty, it is the preference list."""

    def __init__(
        self, spec: str, context_window: int | None = None, tool_calls: CallStyle | None = None
    ) -> None:
        if not has_engine():
            raise UsageError(
                f"The embedded model is not installed; all else works without it. {INSTALL_FIX}"
            )
        self.spec, self._window, self._tool_calls = spec.strip(), context_window, tool_calls
        self.name = f"local:{self.spec}" if self.spec else "local"
        self.description = f"{self.name}, in llama.cpp on this machine"
        self._model: Model | None = None

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        self._model = self._model or await self._start(emit)
        self._model.varied = self.varied
        return await self._model.reply(request, emit)

    async def context_window(self) -> int | None:
        return await self._model.context_window() if self._model else None

    async def disconnect(self) -> None:
        if self._model:
            await self._model.disconnect()

    async def load(self, emit: Emit) -> "Engine":
        from sayso.models.embedded.loading import EngineChoice, load

        return await load(EngineChoice(self.spec, self._window, self._tool_calls), emit)

    async def _start(self, emit: Emit) -> Model:
        from sayso.models.embedded.prompt_cache import CachingClient
        from sayso.models.guided.model import GuidedModel
        from sayso.models.remote import RemoteModel

        engine = await self.load(emit)
        model: Model
        if engine.endpoint.tool_calls != "guided":
            model, how = RemoteModel(engine.endpoint), "with its own tool calls"
        else:
            model, how = GuidedModel(engine.endpoint, CachingClient(engine)), "guided step by step"
        emit(Notice(f"Running {model.name} on this machine, {how}."))
        emit(Waiting("Thinking"))
        return model
