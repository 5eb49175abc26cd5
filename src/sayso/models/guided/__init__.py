"""The guided method: a small model is asked one narrow question at a time, under a schema."""

from sayso.events import AssistantMessage, Emit
from sayso.models.base import Endpoint, Model, ModelError, Request


class GuidedModel(Model):
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.model

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        raise ModelError("The guided method is not built yet.")

    async def context_window(self) -> int | None:
        return None

    async def disconnect(self) -> None:
        pass
