"""Gets a model ready in the background. An interrupted turn leaves it going, for the next."""

import asyncio
import threading
from collections import deque
from concurrent.futures import Future

from sayso.events import Emit, Event, Waiting
from sayso.models.base import ModelError
from sayso.models.embedded.engine import Engine

POLL_SECONDS = 0.05


class BackgroundLoad:
    """A thread that downloads, converts and loads one model, and the progress that it reports."""

    def __init__(self, spec: str, window: int | None) -> None:
        self._events: deque[Event] = deque()
        self._engine: Future[Engine] = Future()
        # A daemon, so that Ctrl-C never waits for a download.
        threading.Thread(target=self._load, args=(spec, window), daemon=True).start()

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

    def _load(self, spec: str, window: int | None) -> None:
        try:
            from sayso.models.embedded.weights import find_weights

            weights = find_weights(spec, self._events.append)
            self._events.append(Waiting(f"Loading {weights.stem}"))
            self._engine.set_result(Engine(weights, window))
        except (OSError, ImportError) as error:
            self._engine.set_exception(ModelError(f"Could not load the local model: {error}"))
        except Exception as error:
            self._engine.set_exception(error)


_loadings: dict[tuple[str, int | None], BackgroundLoad] = {}


async def load(spec: str, window: int | None, emit: Emit) -> Engine:
    """A process holds each model once, however many agents use it."""
    key = spec, window
    if key not in _loadings or _loadings[key].failed:
        _loadings[key] = BackgroundLoad(spec, window)
    return await _loadings[key].engine(emit)
