"""Asks a web service that the user configured, such as the one for weather, for JSON."""

import asyncio
from typing import TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError

from sayso.protocol import LOOPBACK_NAMES, Json
from sayso.workspace.call import ToolError

ServiceReply = TypeVar("ServiceReply", bound=BaseModel)
TIMEOUT_SECONDS = 20


class _ErrorReply(BaseModel, defer_build=True):
    """The body of a failure: LibreTranslate fills `error`, and Open-Meteo `reason`."""

    error: str | bool = ""
    reason: str = ""


async def ask_service(
    service: str,
    url: str,
    shape: type[ServiceReply],
    query: Json | None = None,
    body: Json | None = None,
) -> ServiceReply:
    """GET with a `query`, or POST a `body`. Any failure is a ToolError that names `service`."""
    import httpx

    use_proxy = urlsplit(url).hostname not in LOOPBACK_NAMES
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            httpx.AsyncClient(timeout=None, trust_env=use_proxy) as http,
        ):
            response = await http.request("POST" if body else "GET", url, params=query, json=body)
    except TimeoutError:
        raise ToolError(f"{service} gave no answer in {TIMEOUT_SECONDS} s. Try later.") from None
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise ToolError(f"Could not ask {service}: {str(error) or repr(error)}") from None
    if not response.is_success:
        reason = _reason_in(response.content) or response.reason_phrase
        raise ToolError(f"{service} answered {response.status_code}: {reason:.300}")
    try:
        return shape.model_validate_json(response.content)
    except ValidationError:
        raise ToolError(f"{service} sent an unexpected reply. Check its address.") from None


def _reason_in(content: bytes) -> str:
    try:
        reply = _ErrorReply.model_validate_json(content)
    except ValidationError:
        return ""
    return reply.reason or str(reply.error)
