"""Reads and writes JSON bodies, within limits."""

import json
import math

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from sayso.protocol import MAX_NESTING, Json, Refusal, as_json, nests_too_deep

MAX_BODY_BYTES = 32 << 20


class BodyTooLarge(Refusal):
    def __init__(self, size: int) -> None:
        super().__init__(413, f"The body is over {MAX_BODY_BYTES >> 20} MiB. Send less at once.")
        self.size = size  # in bytes, as far as it is known


async def read_object(request: Request, max_bytes: int = MAX_BODY_BYTES) -> Json:
    """The body as a JSON object. No body at all is an empty one."""
    announced = int(request.headers.get("content-length", 0))
    if announced > max_bytes:
        raise BodyTooLarge(announced)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > max_bytes:
                raise BodyTooLarge(len(body))
    except ClientDisconnect:
        raise Refusal(400, "The connection closed before the body was whole.") from None
    try:
        value = json.loads(body.strip() or b"{}", parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"The body is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise Refusal(400, 'The body must be a JSON object, such as {"name": "value"}.')
    if nests_too_deep(value):
        raise Refusal(400, f"The body nests more than {MAX_NESTING} deep. Flatten it.")
    return value


def json_response(value: object, status: int = 200) -> Response:
    return Response(as_json(value) + "\n", status, media_type="application/json")


def refusal_response(refusal: Refusal) -> Response:
    response = json_response(refusal.body, refusal.status)
    if refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.40} is not a finite number")
    return number
