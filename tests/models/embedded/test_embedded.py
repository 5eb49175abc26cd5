"""The embedded model, for real but tiny: random weights from a hub on loopback, in llama.cpp."""

import asyncio
import hashlib
import json
import threading
from types import SimpleNamespace

import httpx
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from huggingface_hub import constants
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from sayso.events import Notice, Spent, UserMessage, Waiting, ignore
from sayso.models.base import ContextOverflow, ModelError, Request
from sayso.models.embedded import convert, loading, prompt_cache, room
from sayso.models.embedded.model import EmbeddedModel
from sayso.models.embedded.sources import QWEN3, SMOLLM2, SMOLLM3
from sayso.models.embedded.weights import find_weights
from sayso.models.guided.client import ChatLine, GuidedQuestion
from sayso.protocol import UsageError
from support.serving import serving

WIDTH = 64
TEMPLATE = "{% for m in messages %}{{ m.role + ':' + m.content + '<|end|>' }}{% endfor %}assistant:"


def checkpoint():
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]  # GPT-2's names for the bytes
    tokens = [*map(chr, visible), *(chr(256 + n) for n in range(68)), "th", "<|end|>"]
    shapes = {"model.embed_tokens": (len(tokens), WIDTH), "model.norm": (WIDTH,)}
    for part in ("input_layernorm", "post_attention_layernorm"):
        shapes[f"model.layers.0.{part}"] = (WIDTH,)
    for part in [f"self_attn.{p}" for p in "qkvo"] + ["mlp.gate", "mlp.up", "mlp.down"]:
        shapes[f"model.layers.0.{part}_proj"] = (WIDTH, WIDTH)
    random = np.random.default_rng(1)
    weights = {
        f"{name}.weight": random.normal(size=shape).astype(ml_dtypes.bfloat16)
        for name, shape in shapes.items()
    }
    config = dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 1)
    config |= {"hidden_size": WIDTH, "intermediate_size": WIDTH, "max_position_embeddings": 4096}
    config |= {"rms_norm_eps": 1e-5, "rope_theta": 10000, "eos_token_id": len(tokens) - 1}
    tokenizer = {
        "model": {"vocab": {token: n for n, token in enumerate(tokens)}, "merges": ["t h"]},
        "added_tokens": [{"id": len(tokens) - 1, "content": "<|end|>", "special": True}],
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": TEMPLATE}).encode(),
        "merges.txt": b"t h\n",
        "model.safetensors": safetensors.numpy.save(weights),
    }


class Hub:
    """Has the last model of the list, and refuses the others."""

    def __init__(self):
        self.files = {(SMOLLM2.repo, name): data for name, data in checkpoint().items()}
        self.asked, self.open = [], threading.Event()
        self.starts, self.stop_at = [], None  # where each download began, and where all break off
        self.open.set()
        self.app = Starlette(routes=[Route("/{owner}/{name}/resolve/main/{file}", self.serve)])

    def serve(self, request):
        self.asked.append(request.url.path)
        self.open.wait(30)
        owner, name, file = request.path_params.values()
        if (data := self.files.get((f"{owner}/{name}", file))) is None:
            return Response(status_code=403)
        headers = {"X-Repo-Commit": "0" * 40, "ETag": hashlib.sha256(data).hexdigest()}
        if request.method == "HEAD":
            return Response(data, headers=headers)
        start = int(request.headers.get("range", "bytes=0-")[6:-1])
        self.starts.append(start)
        if self.stop_at and start >= self.stop_at:
            return Response(status_code=502)
        return Response(data[start : self.stop_at], 206 if start else 200, headers)


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    hub = Hub()
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(loading, "_loadings", {})
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serving(hub.app) as url:
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        template = url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        yield hub
        hub.open.set()


async def reply(model, emit=ignore):
    try:
        return await model.reply(Request("Be brief.", [UserMessage("Hello")]), emit)
    finally:
        await model.disconnect()


@pytest.mark.slow
async def test_a_refused_model_gives_way_to_the_next_which_runs_quietly_and_for_free(capfd):
    events = []
    message = await reply(EmbeddedModel(""), events.append)

    first, second, size, running = (event.text for event in events if isinstance(event, Notice))
    assert QWEN3.repo in first and SMOLLM3.repo in second and "403" in first
    assert size.startswith(f"Downloading {SMOLLM2.repo}: 0.0 GB")
    assert "SmolLM2" in running and "guided" in running
    bars = {e.what.split()[0] for e in events if isinstance(e, Waiting) and e.total}
    assert bars == {"Downloading", "Converting"}
    assert message.usage.output_tokens and message.usage.cost_usd == 0.0
    assert capfd.readouterr() == ("", "")


def test_a_model_that_is_here_needs_no_network(hub):
    hub.files[QWEN3.repo, QWEN3.file] = b"GGUF"
    paths = [find_weights(spec, ignore) for spec in ("", SMOLLM2.repo)]
    hub.asked.clear()

    assert [find_weights(spec, ignore) for spec in (QWEN3.repo, SMOLLM2.repo)] == paths
    assert find_weights("", ignore).name == QWEN3.file
    assert not hub.asked


def test_whoever_has_the_older_model_keeps_it_and_hears_once_of_the_better(hub):
    path, events = find_weights("", ignore), []
    hub.asked.clear()

    assert [find_weights("", events.append) for _ in range(2)] == [path, path]
    assert [SMOLLM3.repo in event.text for event in events] == [True]
    assert not hub.asked


def test_a_download_that_broke_off_resumes_and_no_other_model_is_tried(hub):
    hub.files[QWEN3.repo, QWEN3.file] = data = bytes(range(256)) * 4
    hub.stop_at = 300
    with pytest.raises(ModelError, match="502"):
        find_weights("", ignore)
    hub.stop_at, hub.starts = None, []

    assert find_weights("", ignore).read_bytes() == data
    assert hub.starts == [300]
    assert not any("SmolLM" in path for path in hub.asked)


def test_a_download_that_is_damaged_is_never_used(hub, tmp_path):
    hub.files[QWEN3.repo, QWEN3.file], hub.stop_at = b"GGUF" * 100, 40
    with pytest.raises(ModelError):
        find_weights(QWEN3.repo, ignore)
    next((tmp_path / "cache").rglob("*.partial")).write_bytes(b"spoilt")
    hub.stop_at = None

    with pytest.raises(ModelError, match="arrived damaged"):
        find_weights(QWEN3.repo, ignore)
    assert find_weights(QWEN3.repo, ignore).read_bytes() == b"GGUF" * 100


@pytest.mark.parametrize(
    ("module", "function", "lack"),
    [(room.psutil, "virtual_memory", "3.0 GB of memory"), (room.shutil, "disk_usage", "of disk")],
)
def test_nothing_is_downloaded_without_room_for_it(hub, monkeypatch, module, function, lack):
    monkeypatch.setattr(module, function, lambda *_: SimpleNamespace(total=10**9, free=10**9))

    with pytest.raises(ModelError, match=lack):
        find_weights(SMOLLM2.repo, ignore)
    assert not hub.starts


def test_half_a_conversion_is_never_used(monkeypatch):
    def fill_the_disk(folder, conversion, target, progress):
        target.write_bytes(b"GGUF")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ModelError, match="No space left"):
        patch.setattr(convert, "convert", fill_the_disk)
        find_weights("", ignore)

    assert find_weights("", ignore).stat().st_size > 10_000


@pytest.mark.slow
async def test_an_interrupted_download_goes_on_for_the_next_turn(hub):
    hub.open.clear()
    model = EmbeddedModel(SMOLLM2.repo)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(reply(model), 0.2)
    hub.open.set()

    assert (await reply(model)).text


@pytest.mark.slow
async def test_the_models_port_needs_a_key():
    engine = await EmbeddedModel("").load(ignore)
    async with httpx.AsyncClient(trust_env=False) as http:
        response = await http.post(f"{engine.endpoint.base_url}/chat/completions", json={})

    assert response.status_code == 401


@pytest.mark.slow
async def test_a_prompt_is_read_once_even_by_a_new_engine_and_a_spoilt_one_is_read_again(tmp_path):
    async def tokens_read():
        loading._loadings.clear()
        client = prompt_cache.CachingClient(await EmbeddedModel("").load(ignore))
        events = []
        fixed, own = ChatLine("system", "Learn this. " * 200), ChatLine("user", "secret")
        answer = await client.ask(GuidedQuestion([fixed], [own], 1), events.append, ignore)
        await client.transport.disconnect()
        return answer.input_tokens - answer.cached_tokens, bool(events)

    await tokens_read()
    [kept] = (tmp_path / "cache" / "lessons").iterdir()
    fresh, relearnt = await tokens_read()
    assert fresh < 30 and not relearnt

    kept.write_bytes(b"spoilt")
    assert (await tokens_read())[1]
    assert kept.stat().st_size > 10_000


@pytest.mark.slow
async def test_a_prompt_that_comes_from_disk_does_not_cost_the_one_in_memory():
    loop, aside = (
        GuidedQuestion([ChatLine("system", text * 100)], [ChatLine("user", "Go")], 1)
        for text in ("Choose a call. ", "Say yes or no. ")
    )
    for _ in ("reads both", "finds both on disk"):
        loading._loadings.clear()
        client = prompt_cache.CachingClient(await EmbeddedModel("").load(ignore))
        for question in (loop, aside, loop):
            answer = await client.ask(question, ignore, ignore)
        await client.transport.disconnect()

        assert answer.input_tokens - answer.cached_tokens < 30


@pytest.mark.parametrize("spec", ["missing.gguf", "models/missing.gguf", "/no/such"])
async def test_a_missing_file_says_what_to_write(spec, hub):
    with pytest.raises(UsageError, match="local:OWNER/REPO"):
        await reply(EmbeddedModel(spec))
    assert not hub.asked


async def test_a_file_that_is_no_model_gets_a_clear_error(tmp_path, capfd):
    (path := tmp_path / "notes.gguf").write_text("not a model")

    with pytest.raises(ModelError, match="whole GGUF file"):
        await reply(EmbeddedModel(str(path)))
    assert capfd.readouterr() == ("", "")


@pytest.mark.slow
async def test_a_large_model_whose_template_shows_it_tools_makes_its_own_calls(hub, monkeypatch):
    monkeypatch.setattr("sayso.models.embedded.engine.LARGE_BYTES", 0)
    config = {"chat_template": "{% if tools %}{{ tools | tojson }}{% endif %}" + TEMPLATE}
    hub.files[SMOLLM2.repo, "tokenizer_config.json"] = json.dumps(config).encode()

    events = []
    with pytest.raises(ContextOverflow):  # random weights never stop
        await reply(EmbeddedModel(SMOLLM2.repo, context_window=512), events.append)

    assert any("its own tool calls" in e.text for e in events if isinstance(e, Notice))
    assert [e.usage.cost_usd for e in events if isinstance(e, Spent)] == [0.0]
