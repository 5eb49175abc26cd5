"""Requests to OpenAI and compatible endpoints, through the openai SDK."""

import httpx2
import openai

from sayso.models.base import Endpoint
from sayso.models.wire.connection import ModelConnection
from sayso.models.wire.network import TIMEOUT, connection_failure


class _OtherProvider(openai.AsyncOpenAI):
    """Leaves out what the SDK takes from OPENAI_ORG_ID, OPENAI_PROJECT_ID and
    OPENAI_CUSTOM_HEADERS, which can hold a gateway's credentials."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Accept": "application/json", "User-Agent": self.user_agent}


class OpenAIConnection(ModelConnection):
    """The SDK builds and signs each request. Retries and reading stay sayso's own."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        client = openai.AsyncOpenAI if endpoint.openai_headers else _OtherProvider
        self._client = client(
            api_key=endpoint.key or "none",  # the SDK wants one, even where the server does not
            base_url=endpoint.base_url,
            max_retries=0,
            timeout=TIMEOUT,
            http_client=self._http,
        )

    async def send(self, url: str, content: bytes | None) -> httpx2.Response:
        try:
            if content is None:
                return await self._client.get(url, cast_to=httpx2.Response)
            # The typed `create` would walk the whole history at every step.
            stream = await self._client.post(
                url,
                cast_to=object,
                content=content,
                options={"headers": {"Content-Type": "application/json"}},
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            raise connection_failure(self.endpoint, error.__cause__ or error) from None
        return stream.response
