"""One mock for each provider's dialect. Each refuses what the real service is reported to refuse.

They take the steps of `support.scripts`: text, a call, a message, or a Starlette response.
"""

import hashlib
import itertools
import json
import re

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from sayso.events import AssistantMessage, ToolCall

KEY = "sk-made-up-key"
THOUGHT = "Let me think."
NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
COMMON = {"model", "messages", "tools", "stream", "stream_options", "max_tokens"}


def sse(*chunks, done=True):
    lines = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"] * done
    return StreamingResponse(iter(["".join(lines)]), media_type="text/event-stream")


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def fragment(name=None, arguments=None, **fields):
    function = {k: v for k, v in {"name": name, "arguments": arguments}.items() if v is not None}
    return delta(tool_calls=[fields | {"function": function}])


def error(status, message, headers=None, **fields):
    return JSONResponse({"error": {"message": message, **fields}}, status, headers)


class Refused(Exception):
    pass


def require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


def check_schema(name, schema):
    """What OpenAI, Anthropic and Kimi refuse between them."""
    invalid = f"Invalid schema for function '{name}'"
    require(
        schema.get("type") == "object" and not {"anyOf", "oneOf", "allOf"} & set(schema), invalid
    )
    waiting = [schema]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            require("type" in part or not isinstance(part.get("enum"), list), invalid)
            require("items" in part or part.get("type") != "array", invalid)
        if isinstance(part, dict | list):
            waiting += part.values() if isinstance(part, dict) else part


class Provider:
    """Plain Chat Completions, as strict as OpenAI's own."""

    name, model, path = "", "some-model", "/v1/chat/completions"
    fields = COMMON | {"reasoning_effort"}
    message_fields = frozenset({"role", "content", "tool_calls", "tool_call_id"})
    call_fields = frozenset({"id", "type", "function"})
    unknown_status, needs_key = 400, True

    def __init__(self):
        self.steps, self.requests, self.refusals, self.url = [], [], [], ""
        self.headers = {}  # of the last request
        self.pages = {}  # what it tells of itself, by path
        self._ids = itertools.count(1)
        routes = [Route(self.path, self._post, methods=["POST"]), Route("/{any:path}", self._get)]
        self.app = Starlette(routes=routes)

    def script(self, *steps):
        self.steps += steps

    async def _get(self, request):
        page = self.pages.get(request.url.path)
        return JSONResponse(page) if page else error(404, "Not found")

    async def _post(self, request):
        body = json.loads((await request.body()).decode())
        self.headers = request.headers
        try:
            key = self.key_in(request.headers)
            require(key == KEY or not self.needs_key, f"Incorrect API key provided: {key}", 401)
            self.only(body, self.fields)
            self.check(body)
            require(self.steps, "the script has run out")
        except Refused as refused:
            self.refusals.append(refused.args[1])
            return error(*refused.args)
        self.requests.append(body)
        step = self.steps.pop(0)
        step = AssistantMessage(step) if isinstance(step, str) else step
        step = AssistantMessage(calls=(step,)) if isinstance(step, ToolCall) else step
        return self.answer(step, body) if isinstance(step, AssistantMessage) else step

    def key_in(self, headers):
        return headers.get("authorization", "").removeprefix("Bearer ")

    def only(self, value, allowed):
        extra = sorted(set(value) - allowed)
        require(not extra, f"Extra inputs are not permitted: {extra}", self.unknown_status)

    def check(self, body):
        require(0 < len(body.get("tools", [0])) <= 128, "array_above_max_length")
        for tool in body.get("tools", ()):
            check_schema(tool["function"]["name"], tool["function"]["parameters"])
        require(body["stream"] or "stream_options" not in body, "stream_options needs stream")
        waiting = []
        for position, message in enumerate(body["messages"]):
            self.only(message, self.message_fields)
            require(message["role"] != "system" or position == 0, "system must come first")
            require(message["content"] or message.get("tool_calls"), "a message is empty")
            if message["role"] == "tool":
                require(isinstance(message["content"], str), "a tool's content must be text")
                require(message["tool_call_id"] in waiting, "a result answers no call")
                waiting.remove(message["tool_call_id"])
                continue
            require(not waiting, "a call has no result")
            for call in message.get("tool_calls", ()):
                self.only(call, self.call_fields)
                require(NAME.fullmatch(call["function"]["name"]), "a function's name is invalid")
                require(isinstance(json.loads(call["function"]["arguments"]), dict), "arguments")
                waiting.append(call["id"])
        require(not waiting, "a call has no result")

    def answer(self, message, body):
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        chunks = [delta(role="assistant"), *self.thinking(), *self.words(message.text)]
        for index, call in enumerate(message.calls):
            chunks += self.call(index, call.name, json.dumps(call.arguments))
        return sse(*chunks, *self.ending(message, usage))

    def thinking(self):
        return []

    def words(self, text):
        return [delta(content=text[start : start + 3]) for start in range(0, len(text), 3)]

    def call(self, index, name, arguments):
        return [
            fragment(name, "", index=index, id=self.new_id()),
            fragment(arguments=arguments[:1], index=index),
            fragment(arguments=arguments[1:], index=index),
        ]

    def new_id(self):
        return f"call_{self.name}_{next(self._ids)}"

    def ending(self, message, usage):
        return [delta("tool_calls" if message.calls else "stop"), {"choices": [], "usage": usage}]


def replies(body):
    return [message for message in body["messages"] if message["role"] == "assistant"]


def calls_in(body):
    return [call for message in replies(body) for call in message.get("tool_calls", ())]


class OpenRouter(Provider):
    """With a model of Anthropic's behind it."""

    name, model = "openrouter", "anthropic/claude-haiku-4.5"
    fields = COMMON | {"reasoning", "cache_control"}
    message_fields = Provider.message_fields | {"reasoning", "reasoning_details"}
    detail = {"type": "reasoning.text", "index": 0}  # noqa: RUF012

    def check(self, body):
        super().check(body)
        ids = [call["id"] for call in calls_in(body)]
        require(len(set(ids)) == len(ids), "tool_use ids must be unique")
        require(all(map(NAME.fullmatch, ids)), "tool_use.id should match its pattern")
        whole = [self.detail | {"text": THOUGHT, "signature": "signed"}]
        for message in replies(body):
            own = any(self.name in call["id"] for call in message.get("tool_calls", ()))
            if own or "reasoning_details" in message:
                require(message.get("reasoning_details") == whole, "Invalid thinking block")

    def thinking(self):
        pieces = [{"text": THOUGHT[:4]}, {"text": THOUGHT[4:]}, {"signature": "signed"}]
        return [delta(reasoning=p.get("text"), reasoning_details=[self.detail | p]) for p in pieces]

    def ending(self, message, usage):
        return super().ending(message, usage | {"cost": 0.0123})


class Gemini(Provider):
    name, model = "gemini", "gemini-flash-latest"
    call_fields = Provider.call_fields | {"extra_content"}

    def check(self, body):
        super().check(body)
        for message in replies(body):
            for call in message.get("tool_calls", ())[:1]:
                given = call.get("extra_content", {}).get("google", {}).get("thought_signature")
                own = self.name in call["id"]
                wanted = f"sig-{call['id']}" if own else "skip_thought_signature_validator"
                require(given == wanted, "Function call is missing a thought_signature")

    def call(self, index, name, arguments):
        call_id = self.new_id()
        signature = fragment(extra_content={"google": {"thought_signature": f"sig-{call_id}"}})
        return [fragment(name, arguments, id=call_id)] + [signature] * (index == 0)

    def ending(self, message, usage):
        return [delta("stop") | {"usage": usage | {"total_tokens": 1150}}]


class DeepSeek(Provider):
    name, model = "deepseek", "deepseek-v4-flash"
    message_fields = Provider.message_fields | {"reasoning_content"}

    def check(self, body):
        super().check(body)
        for message in body["messages"]:
            require(not isinstance(message["content"], list), "unknown variant `image_url`")
        for message in replies(body):
            own = any(self.name in call["id"] for call in message.get("tool_calls", ()))
            given = message.get("reasoning_content")
            require(given == THOUGHT if own else given, "reasoning_content must be passed back")

    def thinking(self):
        return [delta(reasoning_content=THOUGHT[:4]), delta(reasoning_content=THOUGHT[4:])]


class Mistral(Provider):
    name, model, unknown_status = "mistral", "mistral-medium-latest", 422
    fields = Provider.fields - {"stream_options"} | {"prompt_cache_key"}

    def check(self, body):
        super().check(body)
        for call in calls_in(body):
            legal = re.fullmatch(r"[A-Za-z0-9]{9}", call["id"])
            require(legal, f"Tool call id was {call['id']} but must have a length of 9.")
        roles = itertools.pairwise(message["role"] for message in body["messages"])
        require(("tool", "user") not in roles, "Unexpected role 'user' after role 'tool'")

    def thinking(self):
        thinking = {"type": "thinking", "thinking": [{"type": "text", "text": THOUGHT}]}
        return [delta(content=[thinking])]

    def words(self, text):
        return [delta(content=[{"type": "text", "text": text}])]

    def new_id(self):
        return f"Mist{next(self._ids):05}"


class Ollama(Provider):
    name, model, needs_key = "ollama", "qwen3", False
    message_fields = Provider.message_fields | {"reasoning"}
    window = 32768

    def check(self, body):
        super().check(body)
        loaded = {"name": f"{self.model}:latest", "context_length": self.window}
        self.pages["/api/ps"] = {"models": [loaded]}

    def thinking(self):
        return [delta(reasoning=THOUGHT)]

    def call(self, index, name, arguments):
        return [fragment(name, arguments, index=0, id=self.new_id())]


class VLLM(Provider):
    """With a chat template that wants the roles to alternate."""

    name, needs_key, window = "vllm", False, 8192

    def __init__(self):
        super().__init__()
        self.pages["/v1/models"] = {"data": [{"id": self.model, "max_model_len": self.window}]}

    def check(self, body):
        super().check(body)
        tokens = len(json.dumps(body["messages"])) // 4 + body.get("max_tokens", 1)
        require(tokens <= self.window, f"This model's maximum context length is {self.window}")
        roles = itertools.pairwise(message["role"] for message in body["messages"])
        require(("user", "user") not in roles, "Conversation roles must alternate")


class LlamaCpp(Provider):
    name, needs_key, jinja = "llamacpp", False, True

    def __init__(self):
        super().__init__()
        self.pages["/props"] = {"default_generation_settings": {"n_ctx": 16384}}

    def check(self, body):
        super().check(body)
        require(self.jinja or "tools" not in body, "tools param requires --jinja flag", 500)
        images = any(isinstance(message["content"], list) for message in body["messages"])
        require(not images, "image input is not supported - hint: provide the mmproj", 500)

    def ending(self, message, usage):
        return [*super().ending(message, usage), {"choices": [], "timings": {"prompt_n": 1000}}]


class OllamaNative(Ollama):
    """Ollama's own API, with a model that has no tools."""

    model, path = "phi3", "/api/chat"
    fields = frozenset({"model", "messages", "stream", "options"})
    message_fields = frozenset({"role", "content"})

    def answer(self, message, body):
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": 1000, "eval_count": 100}
        if not body["stream"]:
            return JSONResponse(end | {"message": {"role": "assistant", "content": message.text}})
        lines = [{"message": {"content": letter}, "done": False} for letter in message.text]
        lines.append(end | {"message": {"content": ""}})
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        return StreamingResponse(iter([text]), media_type="application/x-ndjson")


class OpenAI(Provider):
    """The Responses API."""

    name, model, path = "openai", "gpt-6.2-sol", "/v1/responses"
    fields = frozenset(
        {"model", "input", "tools", "stream", "store", "reasoning", "prompt_cache_key"}
    )

    def check(self, body):
        require(body.get("store") is False, "the conversation would be stored")
        for tool in body.get("tools", ()):
            if tool != {"type": "apply_patch"}:
                require("name" in tool and tool.get("strict") is False, "Missing 'tools[0].name'")
                check_schema(tool["name"], tool["parameters"])
        waiting, items = [], body["input"]
        for position, item in enumerate(items):
            kind = item.get("type", "message")
            if kind == "reasoning":
                require(item.get("encrypted_content") == "sealed", "Item not found")
                following = items[position + 1].get("id", "")
                require(
                    following.startswith(("fc_", "msg_", "apc_")), "reasoning without its next item"
                )
            elif "id" in item:
                require("id" in items[position - 1], "an item without its reasoning item")
            if kind == "function_call":
                require(NAME.fullmatch(item["name"]) and len(item["call_id"]) <= 64, "Invalid name")
                json.loads(item["arguments"])
            if kind.endswith("_call"):
                waiting.append((f"{kind}_output", item["call_id"]))
            elif kind.endswith("_call_output"):
                require((kind, item["call_id"]) in waiting, "No tool call found for the output")
                waiting.remove((kind, item["call_id"]))
            elif kind == "message":
                self.only(item, {"type", "id", "role", "content", "phase"})
        require(not waiting, "No tool output found for a function call")

    def answer(self, message, body):
        items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}]
        if message.text:
            content = [{"type": "output_text", "text": message.text}]
            fields = {"id": "msg_1", "role": "assistant", "phase": "final_answer"}
            items.append({"type": "message", "content": content} | fields)
        for call in message.calls:
            if call.name == "apply_patch":
                require({"type": "apply_patch"} in body["tools"], "apply_patch was not offered")
                fields = {"id": "apc_1", "call_id": self.new_id(), "status": "completed"}
                items.append({"type": "apply_patch_call", "operation": call.arguments} | fields)
                continue
            fields = {"id": "fc_1", "call_id": self.new_id(), "name": call.name}
            items.append(
                {"type": "function_call", "arguments": json.dumps(call.arguments)} | fields
            )
        details = {"input_tokens_details": {"cached_tokens": 600}}
        usage = {"input_tokens": 1000, "output_tokens": 100} | details
        response = {"status": "completed", "error": None, "output": items, "usage": usage}
        if not body["stream"]:
            return JSONResponse(response)
        return sse(
            {"type": "response.created", "response": {"status": "in_progress", "output": []}},
            {"type": "response.output_item.added", "item": {"type": "reasoning", "id": "rs_1"}},
            *({"type": "response.output_text.delta", "delta": letter} for letter in message.text),
            *({"type": "response.output_item.done", "item": item} for item in items),
            {"type": "response.completed", "response": response | {"output": []}},
            done=False,
        )


class Anthropic(Provider):
    """The Messages API, with a model that binds its thinking to all that came before."""

    name, model, path = "anthropic", "claude-sonnet-5-6", "/v1/messages"
    fields = frozenset(
        {"model", "max_tokens", "system", "messages", "tools", "stream"}
        | {"thinking", "output_config", "cache_control"}
    )
    ending_reason = None

    def key_in(self, headers):
        require("anthropic-version" in headers, "anthropic-version: header is required")
        return headers.get("x-api-key") or super().key_in(headers)

    def signature(self, body, position):
        before = [body.get("system"), body.get("tools"), body["messages"][:position]]
        return hashlib.sha256(json.dumps(before).encode()).hexdigest()

    def check(self, body):
        budget = body.get("thinking", {}).get("budget_tokens", 0)
        require(body["max_tokens"] > budget, "`max_tokens` must be greater than the budget")
        for tool in body.get("tools", ()):
            check_schema(tool["name"], tool["input_schema"])
        roles = [message["role"] for message in body["messages"]]
        require(roles[0] == roles[-1] == "user", "The conversation must end with a user message")
        used, waiting, opening = set(), [], None
        for position, message in enumerate(body["messages"]):
            blocks = message["content"]
            answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(blocks and answered == waiting, "tool_use ids were found without tool_result")
            if message["role"] == "user" and not waiting:
                opening = None
            elif message["role"] == "assistant":
                opening = opening or blocks[0]["type"]
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            require(used.isdisjoint(waiting) and all(map(NAME.fullmatch, waiting)), "tool_use.id")
            used.update(waiting)
            for block in blocks + [inner for b in blocks for inner in b.get("content", ())]:
                require(block["type"] != "text" or block["text"].strip(), "text must be non-empty")
                if block["type"] == "thinking":
                    is_bound = block["signature"] == self.signature(body, position)
                    require(
                        is_bound and block["thinking"] == THOUGHT,
                        "bound to a different conversation",
                    )
        require(
            not budget or opening in (None, "thinking"), "Expected `thinking`, found `tool_use`"
        )

    def answer(self, message, body):
        signature = self.signature(body, len(body["messages"]))
        blocks = [{"type": "thinking", "thinking": THOUGHT, "signature": signature}]
        blocks += [{"type": "text", "text": message.text}] if message.text else []
        blocks += [
            {"type": "tool_use", "id": self.new_id(), "name": call.name, "input": call.arguments}
            for call in message.calls
        ]
        usage = {
            "input_tokens": 100,
            "cache_read_input_tokens": 600,
            "cache_creation_input_tokens": 300,
        }
        stop = {"stop_reason": self.ending_reason or ("tool_use" if message.calls else "end_turn")}
        if not body["stream"]:
            usage["output_tokens"] = 100
            return JSONResponse({"type": "message", "content": blocks, "usage": usage} | stop)
        return sse(
            {
                "type": "message_start",
                "message": {"content": [], "usage": usage | {"output_tokens": 1}},
            },
            {"type": "ping"},
            *(
                event | {"index": n}
                for n, block in enumerate(blocks)
                for event in self.events(block)
            ),
            {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 100}},
            {"type": "message_stop"},
            done=False,
        )

    def events(self, block):
        grown = {name: block[name] for name in ("text", "thinking", "signature") if name in block}
        opened = block | dict.fromkeys(grown, "")
        if block["type"] == "tool_use":
            opened["input"], grown = {}, {"partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "content_block": opened}
        for name, text in grown.items():
            kind = "input_json_delta" if name == "partial_json" else f"{name}_delta"
            for piece in (text[:3], text[3:]):
                yield {"type": "content_block_delta", "delta": {"type": kind, name: piece}}
        yield {"type": "content_block_stop"}


PROVIDERS = (OpenAI, Anthropic, OpenRouter, Gemini, DeepSeek, Mistral, Ollama, VLLM, LlamaCpp)
