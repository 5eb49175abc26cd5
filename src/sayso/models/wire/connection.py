"""One attempt at one request. Slow to import, so Transport loads it."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

import httpx2
from socksio import SOCKSError

from sayso.models.base import Endpoint, ModelError
from sayso.models.wire.failures import TransientFailure, failure, quoted
from sayso.models.wire.network import connection_failure, http_client
from sayso.protocol import Json
from sayso.providers import PROVIDERS

MAX_REPLY_BYTES = 256 << 20
ANTHROPIC_VERSION = "2023-06-01"
BROKEN = (httpx2.HTTPError, SOCKSError, OSError)


class ModelConnection:
    """An HTTP client for one endpoint, which raises each failure as a ModelError.

    It sends Anthropic's headers. `OpenAIConnection` leaves the request to that SDK.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._http = http_client(endpoint)

    async def send(self, url: str, content: bytes | None) -> httpx2.Response:
        """A POST, or with no content a GET. The response's body is not yet read."""
        endpoint = self.endpoint
        headers = {"Content-Type": "application/json", "anthropic-version": ANTHROPIC_VERSION}
        if endpoint.key and endpoint.key_variable != PROVIDERS["anthropic"].token_variable:
            headers["x-api-key"] = endpoint.key
        # A gateway that offers several APIs may look for its key in either place.
        is_anthropic = endpoint.provider == "anthropic" and "/chat/completions" not in url
        if endpoint.key and not ("x-api-key" in headers and is_anthropic):
            headers["Authorization"] = f"Bearer {endpoint.key}"
        method = "GET" if content is None else "POST"
        request = self._http.build_request(method, url, content=content, headers=headers)
        return await self._http.send(request, stream=True)

    async def post(self, url: str, content: bytes) -> AsyncGenerator[Json]:
        """The reply's objects: many from a stream, or else one."""
        try:
            async with aclosing(await self.send(url, content)) as response:
                await self._check_status(response)
                async for text in _texts(response):
                    if response.num_bytes_downloaded > MAX_REPLY_BYTES:
                        raise ModelError(f"{self.endpoint.host} sent over 256 MiB in one reply.")
                    if text.strip():
                        yield self._parsed(text)
        except BROKEN as error:
            raise connection_failure(self.endpoint, error) from None

    async def get(self, url: str) -> object:
        try:
            async with aclosing(await self.send(url, None)) as response:
                await self._check_status(response)
                return json.loads(await response.aread())
        except BROKEN as error:
            raise connection_failure(self.endpoint, error) from None
        except (ValueError, RecursionError):
            raise ModelError(
                f"{self.endpoint.host} did not answer in JSON. Check the base URL."
            ) from None

    async def close(self) -> None:
        await self._http.aclose()

    async def _check_status(self, response: httpx2.Response) -> None:
        if response.is_success:
            return
        await response.aread()
        body = response.text or response.reason_phrase
        with suppress(ValueError, RecursionError):
            body = json.loads(body)
        if isinstance(body, dict) and isinstance(body.get("error"), dict):
            body = body["error"]
        raise failure(self.endpoint, body, response.status_code, response.headers)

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
