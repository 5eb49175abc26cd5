"""The first run, the list of models, and what stands between sayso and an endpoint."""

import asyncio
import json
import ssl
import sys
from contextlib import suppress

import httpx
import pytest
import trustme

from sayso import Agent
from sayso.main import main
from sayso.models.base import ModelError, NoModel
from sayso.models.endpoints import find_endpoint
from sayso.protocol import UsageError
from sayso.settings import load_settings
from sayso.ui.process import prepare_process
from support import providers
from support.providers import KEY
from support.serving import TOKEN


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in (
        "http_proxy",
        "https_proxy",
        "all_proxy",
        "no_proxy",
        "ssl_cert_file",
        "ssl_cert_dir",
    ):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize(
    ("variables", "model", "url", "api"),
    [
        ({"ANTHROPIC_API_KEY": KEY}, "", "https://api.anthropic.com/v1", "messages"),
        ({"ANTHROPIC_BASE_URL": "https://a.test/v1"}, "", "https://a.test/v1", "messages"),
        ({"ANTHROPIC_BASE_URL": "https://a.test/api"}, "", "https://a.test/api/v1", "messages"),
        (
            {"ANTHROPIC_API_KEY": KEY, "MISTRAL_API_KEY": KEY},
            "",
            "https://api.mistral.ai/v1",
            "chat",
        ),
        (
            {"ANTHROPIC_API_KEY": KEY, "OPENAI_API_KEY": KEY},
            "claude-x",
            "https://api.anthropic.com/v1",
            "messages",
        ),
        (
            {"ANTHROPIC_API_KEY": KEY, "OPENAI_BASE_URL": "https://a.test"},
            "claude-x",
            "https://a.test",
            "chat",
        ),
        ({"GROQ_API_KEY": KEY}, "", "https://api.groq.com/openai/v1", "chat"),
        ({"XAI_API_KEY": KEY}, "", "https://api.x.ai/v1", "chat"),
        ({}, "lmstudio:qwen", "http://127.0.0.1:1234/v1", "chat"),
        (
            {"AZURE_OPENAI_API_KEY": KEY, "AZURE_OPENAI_ENDPOINT": "https://a.openai.azure.com/"},
            "",
            "https://a.openai.azure.com/openai/v1",
            "responses",
        ),
    ],
)
def test_each_provider_is_found_by_its_variables(
    workspace, monkeypatch, variables, model, url, api
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    endpoint = find_endpoint(load_settings(workspace), model)  # which connects to nothing
    assert (endpoint.base_url, endpoint.api) == (url, api)


def test_with_no_key_it_says_what_it_found_and_the_choices(asker, put, monkeypatch):
    put("bin/ollama", "").chmod(0o755)
    monkeypatch.setenv("PATH", str(put("bin/other", "").parent))
    with pytest.raises(NoModel) as raised:
        asker()
    lines = str(raised.value).splitlines()
    assert len(lines) == 4 and "ANTHROPIC_API_KEY" in lines[0]
    assert "ollama is installed" in lines[2] and "--model local" in lines[3]


def test_without_the_engine_only_the_embedded_model_is_missing(asker, monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(UsageError, match=r"embedded model is not installed.*\[local\]"):
        asker("local")


def test_models_are_listed_with_their_window_and_price(start, workspace, monkeypatch, capsys):
    mock = start(providers.Provider)
    priced = {
        "id": "priced",
        "context_length": 9000,
        "pricing": {"prompt": "2e-6", "completion": "0"},
    }
    listed = [{"id": "some-model", "max_input_tokens": 32000}, priced, {"id": "gpt-6-luna"}, 7]
    mock.pages["/v1/models"] = {"data": listed}
    monkeypatch.chdir(workspace)
    assert main(["models", "--model", "plain"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert rows[0][0] == "gpt-6-luna" and rows[0][2:] == ["0.1,", "0.5"]
    assert rows[1:] == [["priced", "9,000", "2,", "0"], ["*", "some-model", "32,000", "-"]]
    assert main(["models", "some", "--json", "--model", "plain"]) == 0
    assert [row["window"] for row in json.loads(capsys.readouterr().out)] == [32000]


async def test_a_gateway_s_list_gives_the_window(start, asker):
    mock = start(providers.Provider)
    mock.pages["/v1/models"] = {"data": [{"id": mock.model, "max_input_tokens": 32000}]}
    mock.script("Hi.")
    ask = asker("plain")
    await ask()
    assert await ask.model.context_window() == 32000
    await ask.model.disconnect()


def test_a_resumed_conversation_keeps_the_model_that_was_named(endpoint, server, workspace):
    endpoint.script(*["Hi."] * 4)
    for name in (None, "cheap", None, "dear"):
        settings = load_settings(workspace, server_url=server.url, server_token=TOKEN, model=name)
        with Agent(settings=settings, resume="" if endpoint.requests else None) as agent:
            agent.chat("Hello")
    assert [request["model"] for request in endpoint.requests] == [
        "scripted",
        "cheap",
        "cheap",
        "dear",
    ]


async def relay(reader, writer, port):
    """Join a client to the test's own mock."""

    async def copy(source, target):
        with suppress(OSError):
            while data := await source.read(1 << 16):
                target.write(data)
        target.close()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))


async def test_a_socks_proxy_carries_the_request(endpoint, asker, monkeypatch):
    asked = []

    async def socks(reader, writer):
        await reader.read(99)
        writer.write(b"\x05\x00")
        asked.append(await reader.read(999))
        writer.write(b"\x05\x00\x00\x01" + bytes(6))
        await relay(reader, writer, int(endpoint.url.rpartition(":")[2]))

    endpoint.script("Through.")
    async with await asyncio.start_server(socks, "127.0.0.1") as proxy:
        monkeypatch.setenv("ALL_PROXY", f"socks://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        assert (await asker(openai_url="http://model.test/v1")()).text == "Through."
    assert b"model.test" in asked[0]
    prepare_process()
    await httpx.AsyncClient().aclose()  # as the weather tool makes one


async def test_a_wrong_proxy_is_named(asker, monkeypatch):
    async def not_socks(reader, writer):
        writer.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(not_socks, "127.0.0.1") as proxy:
        for scheme in ("socks5", "gopher"):
            monkeypatch.setenv(
                "ALL_PROXY", f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
            )
            with pytest.raises((ModelError, UsageError), match="ALL_PROXY"):
                await asker(openai_url="http://model.test/v1")()


async def test_a_certificate_s_fault_names_its_fix(endpoint, asker, monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    port = int(endpoint.url.rpartition(":")[2])
    endpoint.script("Trusted.")
    async with await asyncio.start_server(
        lambda r, w: relay(r, w, port), "127.0.0.1", ssl=tls
    ) as front:
        url = f"https://127.0.0.1:{front.sockets[0].getsockname()[1]}/v1"
        with pytest.raises(ModelError, match=r"not trusted: .* set SSL_CERT_FILE"):
            await asker(openai_url=url)()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(UsageError, match="SSL_CERT_FILE names"):
            await asker(openai_url=url)()
        authority.cert_pem.write_to_path(tmp_path / "ca.pem")
        assert (await asker(openai_url=url)()).text == "Trusted."
