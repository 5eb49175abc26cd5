"""Keeps on disk what llama.cpp has read of each prompt, so that a laptop reads it only once."""

import asyncio
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from sayso.events import Emit, Waiting, ignore
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.base import ModelError
from sayso.models.embedded.engine import Engine
from sayso.models.guided.asking import FewShotPrompt, GuidedClient
from sayso.models.wire.transport import encoded
from sayso.protocol import Json

MAX_BYTES = 1 << 30  # a token takes 200 kB with SmolLM2
WORTH_TELLING = 2000  # characters


class CachingClient(GuidedClient):
    """Restores llama.cpp's state after a prompt from disk, before it asks a question."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.endpoint)
        self.engine = engine

    async def send(
        self, prompt: FewShotPrompt, question: str, schema: Json | None, max_tokens: int, emit: Emit
    ) -> ChatReply:
        # A thread lock, since agents on several event loops can share the engine.
        while not self.engine.busy.acquire(blocking=False):
            await asyncio.sleep(0.05)
        try:
            await self._load(prompt, emit)
            return await super().send(prompt, question, schema, max_tokens, emit)
        finally:
            self.engine.busy.release()

    async def _load(self, prompt: FewShotPrompt, emit: Emit) -> None:
        engine, text = self.engine, encoded(prompt.messages(""))
        file = (
            engine.saved_prompts / f"{hashlib.sha256(engine.identity + text).hexdigest()[:32]}.kv"
        )
        loaded, engine.loaded_prompt = engine.loaded_prompt, file
        if file == loaded or not prompt.lasting:
            return
        if file.exists() and await self._slot("restore", file):
            with suppress(OSError):
                os.utime(file)
            return
        if len(text) > WORTH_TELLING:
            emit(Waiting("Reading the tools' examples, once"))
        engine.loaded_prompt = None  # until it is read: this may be interrupted
        await super().send(prompt, "", None, 1, ignore)  # so none of the user's words are saved
        engine.loaded_prompt = file
        partial = file.with_suffix(f".{os.getpid()}.partial")
        with suppress(OSError):  # a full disk only costs time
            if await self._slot("save", partial):
                partial.replace(file)
            _drop_oldest(engine.saved_prompts)
        emit(Waiting("Thinking"))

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
