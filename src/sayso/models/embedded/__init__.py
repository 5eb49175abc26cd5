"""The embedded model: llama.cpp in this process."""

from sayso.events import AssistantMessage, Emit
from sayso.models.base import Model, ModelError, Request

DOWNLOAD_SIZE = "2.5 to 3.4 GB"


class EmbeddedModel(Model):
    def __init__(self, spec: str, context_window: int | None = None) -> None:
        self.name = f"local:{spec}" if spec else "local"

    async def reply(self, request: Request, emit: Emit) -> AssistantMessage:
        raise ModelError("The embedded model is not built yet.")

    async def context_window(self) -> int | None:
        return None

    async def disconnect(self) -> None:
        pass
