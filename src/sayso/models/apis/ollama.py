"""Ollama's own /api/chat, which gets its tools as text."""

from sayso.models.apis.chat import ChatApi
from sayso.models.apis.chat_reply import ChatReply
from sayso.models.base import Request
from sayso.protocol import Json


class OllamaReply(ChatReply):
    """Each line holds a `message` in place of a delta, and the last one the counts."""

    def add(self, chunk: Json) -> bool:
        if "message" in chunk:
            self.input_tokens = int(chunk.get("prompt_eval_count") or 0)
            self.output_tokens = int(chunk.get("eval_count") or 0)
            self.done = chunk.get("done", True)
            self._take(chunk["message"], chunk.get("done_reason"))
        return super().add(chunk)


class OllamaApi(ChatApi):
    """Its messages are those of Chat Completions, and its options are its own."""

    path = ""  # the base URL is the whole address
    reply_type = OllamaReply

    def options(self, request: Request, size: int) -> Json:
        window = self.endpoint.context_window
        return {"options": {"num_ctx": window}} if window else {}
