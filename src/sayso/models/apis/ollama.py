"""A model behind Ollama's own /api/chat, which gets its tools as text."""

from sayso.events import Emit
from sayso.models.apis.chat import ChatModel
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.base import Endpoint, Request
from sayso.protocol import Json
from sayso.providers import Dialect


class OllamaModel(ChatModel):
    path = ""  # the base URL is the whole address

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._speak(Dialect(tools=False, images=False))

    def new_reply(self, emit: Emit) -> ChatReply:
        return OllamaReply(emit)

    def options(self, request: Request, size: int) -> Json:
        window = self.endpoint.context_window
        return {"options": {"num_ctx": window}} if window else {}


class OllamaReply(ChatReply):
    """Each line holds a `message` in place of a delta, and the last one the counts."""

    def add(self, chunk: Json) -> bool:
        if "message" in chunk:
            self.input_tokens = int(chunk.get("prompt_eval_count") or 0)
            self.output_tokens = int(chunk.get("eval_count") or 0)
            self.done = chunk.get("done", True)
            self._take(chunk["message"], chunk.get("done_reason"))
        return super().add(chunk)
