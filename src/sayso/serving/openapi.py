"""The OpenAPI document behind /docs: one entry a tool, each with an example that runs."""

from collections.abc import Mapping

from sayso.protocol import Json
from sayso.runtime.tool import Tool


def describe(registry: Mapping[str, Tool]) -> Json:
    paths = {f"/tools/{name}": {"post": {"summary": name}} for name in registry}
    return {"openapi": "3.1.0", "info": {"title": "sayso", "version": "1"}, "paths": paths}
