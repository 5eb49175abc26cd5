"""One attempt at one request, through the openai SDK. Slow to import, so Transport loads it."""

import asyncio
import json
import ssl
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from functools import cache
from urllib.parse import urlsplit

import httpx2
import openai

from sayso.models.base import Endpoint, ModelError
from sayso.models.wire.failures import TransientFailure, failure, quoted
from sayso.protocol import LOOPBACK_NAMES, Json

CONNECT_SECONDS = 10
GET_SECONDS = 3
MAX_REPLY_BYTES = 256 << 20

_certificates = cache(httpx2.create_ssl_context)  # slow to read, and each turn connects afresh


class _OtherProvider(openai.AsyncOpenAI):
    """Leaves out what the SDK takes from OPENAI_ORG_ID, OPENAI_PROJECT_ID and
    OPENAI_CUSTOM_HEADERS, which can hold a gateway's credentials."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Accept": "application/json", "User-Agent": self.user_agent}


class Connection:
    """An HTTP client for one endpoint, which raises each failure as a ModelError."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        where = urlsplit(endpoint.base_url)
        # Plain HTTP needs no certificates; an empty context trusts nobody.
        tls = (
            _certificates() if where.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        )
        try:
            # A proxy cannot reach this machine's own ports.
            http = httpx2.AsyncClient(
                verify=tls, follow_redirects=True, trust_env=where.hostname not in LOOPBACK_NAMES
            )
        except (ImportError, ValueError, httpx2.InvalidURL) as error:
            raise ModelError(f"Cannot use the proxy that the environment names: {error}") from None
        client = openai.AsyncOpenAI if endpoint.openai_headers else _OtherProvider
        self._client = client(
            api_key=endpoint.key or "none",  # the SDK wants one, even where the server does not
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=http,
        )

    async def post(self, url: str, content: bytes) -> AsyncGenerator[Json]:
        """The reply's objects: many from a stream, or else one."""
        endpoint = self.endpoint
        try:
            # The typed `create` would walk the whole history at every step.
            stream = await self._client.post(
                url,
                cast_to=object,
                content=content,
                options={"headers": {"Content-Type": "application/json"}},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with stream:
                async for text in _texts(stream.response):
                    if stream.response.num_bytes_downloaded > MAX_REPLY_BYTES:
                        raise ModelError(f"{endpoint.host} sent over 256 MiB in one reply.")
                    if text.strip():
                        yield self._parsed(text)
        except openai.APIStatusError as error:
            raise failure(endpoint, error.body, error.status_code, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, OSError) as error:
            raise self._lost(error) from None

    async def get(self, url: str) -> object:
        """What a server tells of itself, or None."""
        with suppress(openai.APIError, httpx2.HTTPError, ValueError, TimeoutError):
            async with asyncio.timeout(GET_SECONDS):
                return await self._client.get(url, cast_to=object)
        return None

    async def close(self) -> None:
        await self._client.close()

    def _parsed(self, text: str) -> Json:
        if text.strip() == "[DONE]":
            return {"done": True}  # as Ollama says it
        try:
            chunk = json.loads(text)
        except (ValueError, RecursionError):
            chunk = None
        if not isinstance(chunk, dict):
            said = quoted(self.endpoint, text[:2000])
            problem = f"{self.endpoint.host} did not answer in JSON: {said} Check the base URL."
            raise TransientFailure(problem, tries=2)
        if chunk.get("error") or "error" in (chunk.get("type"), chunk.get("object")):
            raise failure(self.endpoint, chunk.get("error") or chunk)
        return chunk

    def _lost(self, error: BaseException) -> TransientFailure:
        host = self.endpoint.host
        cause = (error.__cause__ or error) if isinstance(error, openai.APIError) else error
        said = quoted(self.endpoint, str(cause) or type(cause).__name__)
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout):
            fix = "Check that it is running, and that the address is right."
            return TransientFailure(f"Cannot reach the model at {host}: {said} {fix}", tries=3)
        return TransientFailure(f"The connection to {host} broke: {said}")


async def _texts(response: httpx2.Response) -> AsyncIterator[str]:
    """Servers do not always stream when asked to, so the content type decides."""
    kind = response.headers.get("content-type", "").lower()
    if "event-stream" in kind:
        async for event in httpx2.EventSource(response, MAX_REPLY_BYTES):
            yield event.data
    elif "ndjson" in kind:
        rest = ""
        async for text in response.aiter_text():  # aiter_lines would also split at U+0085
            *lines, rest = (rest + text).split("\n")
            for line in lines:
                yield line
        yield rest
    else:
        await response.aread()
        yield response.text
