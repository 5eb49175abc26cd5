"""Keeps on disk what llama.cpp has read of a prompt's fixed part, so that it is read only once."""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from sayso.events import Emit, Waiting, ignore
from sayso.models.apis.partial_reply import PartialReply
from sayso.models.base import ModelError
from sayso.models.embedded.engine import Engine
from sayso.models.guided.client import ChatLine, GuidedClient, GuidedQuestion
from sayso.models.wire.transport import encoded

MAX_BYTES = 1 << 30  # a token takes 74 kB with SmolLM3, and 200 kB with SmolLM2
WORTH_KEEPING = 300  # characters


class CachingClient(GuidedClient):
    """Restores llama.cpp's state from disk, the first time that a process needs it."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.endpoint)
        self.engine = engine

    async def ask(self, question: GuidedQuestion, emit: Emit, show: Emit) -> PartialReply:
        # A thread lock, since agents on several event loops can share the engine.
        while not self.engine.busy.acquire(blocking=False):
            await asyncio.sleep(0.05)
        try:
            is_long = sum(len(line.content) for line in question.fixed) > WORTH_KEEPING
            if is_long and (fixed := tuple(question.fixed)) not in self.engine.prompts_read:
                await self._load(GuidedQuestion(fixed, [ChatLine("user", "")], 1), emit)
                self.engine.prompts_read.add(fixed)
            return await super().ask(question, emit, show)
        finally:
            self.engine.busy.release()

    async def _load(self, opening: GuidedQuestion, emit: Emit) -> None:
        messages = [line._asdict() for line in (*opening.fixed, *opening.lines)]
        # As the chat template gives it, which may add the date.
        prompt = await self.transport.post("/apply-template", {"messages": messages})
        name = hashlib.sha256(self.engine.identity + encoded(prompt)).hexdigest()[:32]
        file = self.engine.saved_prompts / f"{name}.kv"
        if file.exists() and await self._restore(file):
            with suppress(OSError):
                os.utime(file)
            return
        emit(Waiting("Reading the list of tools, once"))
        await super().ask(opening, emit, ignore)
        partial = file.with_suffix(f".{os.getpid()}.partial")
        with suppress(OSError):  # a full disk only costs time
            if await self._slot("save", partial):
                partial.replace(file)
            _drop_oldest(self.engine.saved_prompts)
        emit(Waiting("Thinking"))

    async def _restore(self, file: Path) -> bool:
        if self.engine.prompts_read:
            # Restoring wipes out the prompt in use. An unrelated one makes llama.cpp put it by.
            await self.transport.post("/completion", {"prompt": ".", "n_predict": 1})
        return await self._slot("restore", file)

    async def _slot(self, action: str, file: Path) -> bool:
        try:
            await self.transport.post(f"/slots/0?action={action}", {"filename": file.name})
        except ModelError:
            return False
        return True


def _drop_oldest(folder: Path) -> None:
    room = MAX_BYTES
    for file in sorted(folder.iterdir(), key=os.path.getmtime, reverse=True):
        if (room := room - file.stat().st_size) < 0:
            file.unlink()
