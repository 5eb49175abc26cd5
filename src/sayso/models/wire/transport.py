"""Posts JSON to a model's endpoint, with time limits and a few retries that the user can see."""

import asyncio
import itertools
import json
import math
import random
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Protocol, TypeVar
from urllib.parse import urljoin, urlsplit

from sayso.events import Emit, Notice, Waiting, ignore
from sayso.models.base import Endpoint, ModelError
from sayso.models.wire.failures import (
    RateLimited,
    Rejected,
    ServerFailure,
    TransientFailure,
    quoted,
)
from sayso.protocol import Json

if TYPE_CHECKING:
    from sayso.models.wire.connection import ModelConnection

FIRST_WAIT_SECONDS = 0.5  # doubles with each try
RATE_LIMIT_PATIENCE = 4  # times as long, which makes over a minute in all
MAX_WAIT_SECONDS = 900
PROBE_SECONDS = 3
LINGER_SECONDS = 0.25  # for a finished answer to close, so that its connection can be used again


class ReplyReader(Protocol):
    """Puts one reply together."""

    done: bool  # whether the service has marked the end of its answer
    ending: str  # why the model stopped

    def add(self, chunk: Json) -> bool:
        """Take the next object, and say whether the model is in the middle of writing."""

    @property
    def complete(self) -> bool:
        """Whether there is a reply to use, if the answer ends here."""


R = TypeVar("R", bound=ReplyReader)


class _Whole:
    """Reads an answer that is one JSON object."""

    body: Json
    complete = done = False
    ending = ""

    def add(self, chunk: Json) -> bool:
        self.body, self.complete, self.done = chunk, True, True
        return True


class Transport:
    """The requests to one endpoint. It connects on first use."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection: ModelConnection | None = None
        self._in_flight = 0

    async def post(self, path: str, body: Json, emit: Emit = ignore) -> Json:
        """The answer to a request that is not streamed. `path` is like "/chat/completions"."""
        return (await self.read(path, body, _Whole, emit)).body

    async def read(
        self, path: str, body: Json | bytes, new_reader: Callable[[], R], emit: Emit = ignore
    ) -> R:
        """Feed the answer, streamed or not, to a reader. Each try gets a new one."""
        content = body if isinstance(body, bytes) else encoded(body)
        for tried in itertools.count(1):
            try:
                return await self._try(self._url(path), content, new_reader())
            except TransientFailure as error:
                await _wait_to_retry(error, tried, emit)
        raise AssertionError

    async def fetch(self, reference: str) -> object:
        """One try at a link such as "models" or "../props"."""
        connection = await self.connect()
        return await connection.get(urljoin(self._url("/"), reference))

    async def get(self, reference: str) -> object:
        """What a server may tell of itself, or None."""
        await self.connect()
        with suppress(ModelError, TimeoutError):
            async with asyncio.timeout(PROBE_SECONDS):
                return await self.fetch(reference)
        return None

    async def connect(self) -> "ModelConnection":
        if not self._connection:
            opened = await asyncio.to_thread(_open_connection, self.endpoint)
            self._connection = self._connection or opened
        return self._connection

    async def disconnect(self) -> None:
        """Sub-agents share a model, so one that ends must not hang up on the others."""
        if (connection := self._connection) and not self._in_flight:
            self._connection = None
            await connection.close()

    def _url(self, path: str) -> str:
        base = urlsplit(self.endpoint.base_url)
        return base._replace(path=base.path.rstrip("/") + path).geturl()  # keeps any ?query

    async def _try(self, url: str, content: bytes, reader: R) -> R:
        endpoint, now = self.endpoint, asyncio.get_running_loop().time
        connection, writing = await self.connect(), False
        self._in_flight += 1
        try:
            async with (
                asyncio.timeout(endpoint.first_token_seconds) as limit,
                aclosing(connection.post(url, content)) as chunks,
            ):
                async for chunk in chunks:
                    was_writing, writing = writing, self._feed(reader, chunk)
                    if reader.done:
                        limit.reschedule(now() + LINGER_SECONDS)
                    elif writing:
                        limit.reschedule(now() + endpoint.stall_seconds)
                    elif was_writing:
                        limit.reschedule(now() + endpoint.first_token_seconds)
        except (TimeoutError, TransientFailure) as error:
            if not reader.done:
                raise (
                    error if isinstance(error, TransientFailure) else self._silence(writing)
                ) from None
        finally:
            self._in_flight -= 1
        if not reader.complete:
            raise TransientFailure(f"{endpoint.host} stopped before its reply was complete.")
        if reader.ending == "error":
            raise TransientFailure(f"{endpoint.host} ended its reply with an error.")
        return reader

    def _feed(self, reader: ReplyReader, chunk: Json) -> bool:
        try:
            return reader.add(chunk)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            said = f"{self.endpoint.host} sent a reply of the wrong shape: "
            raise TransientFailure(
                said + quoted(self.endpoint, json.dumps(chunk)), tries=2
            ) from None

    def _silence(self, writing: bool) -> TransientFailure:
        endpoint = self.endpoint
        what = (
            f"stalled for {endpoint.stall_seconds:g} s (SAYSO_STALL_SECONDS)"
            if writing
            else f"sent no token in {endpoint.first_token_seconds:g} s (SAYSO_FIRST_TOKEN_SECONDS)"
        )
        return TransientFailure(f"{endpoint.host} {what}.", tries=2)


def _open_connection(endpoint: Endpoint) -> "ModelConnection":
    """Importing is slow, so it runs on a thread. Anthropic's API needs no SDK."""
    if endpoint.api == "messages":
        from sayso.models.wire.connection import ModelConnection

        return ModelConnection(endpoint)
    from sayso.models.wire.openai_connection import OpenAIConnection

    return OpenAIConnection(endpoint)


async def _wait_to_retry(error: TransientFailure, tried: int, emit: Emit) -> None:
    """Count the wait down in sight, or raise if it is not worth waiting."""
    wait = error.wait_seconds
    if wait is None:
        wait = FIRST_WAIT_SECONDS * 2 ** (tried - 1) * random.uniform(1, 1.25)
        wait *= RATE_LIMIT_PATIENCE if isinstance(error, RateLimited) else 1
    if wait > MAX_WAIT_SECONDS:
        raise ModelError(f"{error} Try again in {wait:.0f} s, as it asks.") from None
    if tried >= error.tries:
        text = f"{error} Gave up after {tried} tries."
        if isinstance(error, ServerFailure):
            raise Rejected(text, status=500) from None
        raise ModelError(text) from None
    emit(Notice(f"{error} Retrying in {round(wait, 1):g} s ({tried + 1} of {error.tries})."))
    for left in range(math.ceil(wait), 0, -1):
        emit(Waiting("Retrying", seconds_left=left))
        await asyncio.sleep(min(1, wait - (left - 1)))
    emit(Waiting("Thinking"))


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def encoded(value: object) -> bytes:
    """JSON in valid UTF-8: a lone surrogate, from a file's stray byte, becomes "?"."""
    return compact(value).encode(errors="replace")
