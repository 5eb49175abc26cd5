"""Gets a model ready in the background. An interrupted turn leaves it going, for the next."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from typing import NamedTuple

from sayso.events import Emit, Event, Waiting
from sayso.models.base import CallStyle, ModelError
from sayso.models.embedded.engine import Engine

POLL_SECONDS = 0.05


class EngineChoice(NamedTuple):
    """What the settings ask of the embedded model."""

    spec: str = ""  # a GGUF file or a repository on the hub; empty, it is the preference list
    window: int | None = None
    tool_calls: CallStyle | None = None


class BackgroundLoad:
    """A thread that downloads, converts and loads one model, and the progress that it reports."""

    def __init__(self, choice: EngineChoice) -> None:
        self._events: deque[Event] = deque()
        self._engine: Future[Engine] = Future()
        # A daemon, so that Ctrl-C never waits for a download.
        threading.Thread(target=self._load, args=(choice,), daemon=True).start()

    @property
    def failed(self) -> bool:
        return self._engine.done() and self._engine.exception() is not None

    async def engine(self, emit: Emit) -> Engine:
        while True:
            done = self._engine.done()
            while self._events:
                emit(self._events.popleft())
            if done:
                return self._engine.result()
            await asyncio.sleep(POLL_SECONDS)

    def _load(self, choice: EngineChoice) -> None:
        try:
            from sayso.models.embedded.weights import find_weights

            weights = find_weights(choice.spec, self._events.append)
            self._events.append(Waiting(f"Loading {weights.stem}"))
            self._engine.set_result(Engine(weights, choice.window, choice.tool_calls))
        except (OSError, ImportError) as error:
            self._engine.set_exception(ModelError(f"Could not load the local model: {error}"))
        except Exception as error:
            self._engine.set_exception(error)


_loadings: dict[EngineChoice, BackgroundLoad] = {}


async def load(choice: EngineChoice, emit: Emit) -> Engine:
    """A process holds each model once, however many agents use it."""
    if choice not in _loadings or _loadings[choice].failed:
        _loadings[choice] = BackgroundLoad(choice)
    return await _loadings[choice].engine(emit)
