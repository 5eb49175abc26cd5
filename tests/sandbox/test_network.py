"""Every server here is the test's own, on loopback. Names lead there by a patched look-up."""

import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sayso.events import Answer
from sayso.toolbox.shell import hosts
from support.scripts import ScriptedModel, call
from support.serving import tool_server

pytestmark = pytest.mark.needs("bwrap", "curl")

PUBLIC, PRIVATE = "127.0.0.7", "127.0.0.8"


@contextmanager
def site(address="127.0.0.1"):
    """Gives its port, and the requests that it has had."""
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            seen.append((self.requestline, dict(self.headers)))
            self.send_response(200 if self.command == "GET" else 403)
            self.end_headers()
            self.wfile.write(b"plum")

        do_CONNECT = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((address, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server.server_port, seen
        server.shutdown()


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Gives the names that were looked up."""
    known = {"pkg.test": PUBLIC, "cdn.pkg.test": PUBLIC, "inner.test": PRIVATE, PRIVATE: PRIVATE}
    known |= {"localhost": "127.0.0.1", "rebound.test": "127.0.0.1"}
    asked = []

    async def resolve(host):
        asked.append(host.name)
        return [known[host.name]] if host.name in known else []

    monkeypatch.setattr(hosts, "_resolve", resolve)
    monkeypatch.setattr(hosts, "_is_on_the_internet", PUBLIC.__eq__)
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    return asked


def fetch(place, options=""):
    """The address is in a variable, so that only the proxy knows where it goes."""
    return {"command": f"at={place}; curl -sS -m 9 {options} $at"}


def test_a_rule_opens_its_host_and_no_other_and_each_connection_is_logged(server, names):
    with site(PUBLIC) as (port, seen):
        allow = ["Network(PKG.test)"]
        for options in ("", "--proxytunnel"):
            assert (
                server.call("Bash", fetch(f"pkg.test:{port}", options), allow=allow)["stdout"]
                == "plum"
            )
        refused = server.call("Bash", fetch(f"cdn.pkg.test:{port}"), allow=allow)
        wild = server.call("Bash", fetch(f"cdn.pkg.test:{port}"), allow=["Network(*.pkg.test)"])
        other_port = server.call("Bash", fetch(f"pkg.test:{port}"), allow=["Network(pkg.test:1)"])

    assert f"--allowedTools 'Network(cdn.pkg.test:{port})'" in refused["sandbox"]
    assert wild["stdout"] == "plum" and "sandbox" in other_port and len(seen) == 3
    assert names == ["pkg.test", "pkg.test", "cdn.pkg.test"]  # nothing refused was looked up
    assert not any("Proxy-Authorization" in headers for _, headers in seen)
    log = server.ask("audit", tool="Network")["entries"]
    assert [entry["decision"] for entry in log] == ["allow", "allow", "deny", "allow", "deny"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "choice,later",
    [("yes", [False, False]), ("conversation", [True, False]), ("always", [True] * 2)],
)
async def test_a_yes_to_a_host_holds_once_for_the_conversation_or_always(make_agent, choice, later):
    async def reaches(arguments, **options):
        model = ScriptedModel(call("Bash", **arguments), "Done.")
        with make_agent(model, mode="auto", **options) as agent:
            await agent.run("Fetch it")
            return model.results_seen[-1].result["stdout"] == "plum"

    with site(PUBLIC) as (port, _):
        plain = fetch(f"pkg.test:{port}")
        assert await reaches(plain | {"hosts": ["pkg.test"]}, approve=lambda asked: Answer(choice))
        assert [await reaches(plain, resume=""), await reaches(plain)] == later


def test_no_bash_rule_answers_for_a_host(server):
    asking = {"command": "make", "hosts": ["pkg.test"]}
    asked = server.post("Bash", asking, mode="auto", allow=["Bash", "Bash(make)"])
    assert (asked.status_code, asked.json()["always"]) == (428, ["Network(pkg.test)"])


@pytest.mark.slow
def test_a_deny_rule_wins_over_a_rule_and_a_yes(server):
    rules = {"allow": ["Network"], "deny": ["Network(cdn.pkg.test)"]}
    with site(PUBLIC) as (port, seen):
        asking = fetch(f"cdn.pkg.test:{port}")
        assert server.post("Bash", asking | {"hosts": ["cdn.pkg.test"]}, **rules).status_code == 403
        wild = server.approved("Bash", asking | {"hosts": ["*.test"]}, deny=rules["deny"])
    assert "denied" in wild["sandbox"] and not seen


@pytest.mark.slow
@pytest.mark.parametrize("name,address", [("inner.test", PRIVATE), ("rebound.test", "127.0.0.1")])
def test_an_allowed_name_opens_no_private_address(server, name, address):
    with site(address) as (port, seen):
        allow = ["Network", f"Network({name})", f"Network(*:{port})"]
        assert (
            "private address"
            in server.call("Bash", fetch(f"{name}:{port}"), allow=allow)["sandbox"]
        )
        assert not seen
        allow += [f"Network({address}:{port})"]
        assert server.call("Bash", fetch(f"{name}:{port}"), allow=allow)["stdout"] == "plum"


def test_one_port_of_this_machine_is_reached_with_no_proxy_and_no_other_is(server):
    with site() as (port, _), site() as (other, seen):
        allow = [f"Network(localhost:{port})"]
        raw = f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3"
        assert server.call("Bash", {"command": raw}, allow=allow)["stdout"].endswith("plum")
        assert not server.call(
            "Bash", {"command": f"true </dev/tcp/127.0.0.1/{port}"}, allow=allow
        )["exit_code"]
        for options in ("", "--noproxy ''"):
            result = server.call("Bash", fetch(f"localhost:{other}", options), allow=allow)
            assert f"Network(localhost:{other})" in result["sandbox"]
        assert server.call("Bash", {"command": raw})["exit_code"] and not seen


def test_no_rule_opens_the_tool_server_or_all_of_loopback(server):
    place = server.url.removeprefix("http://")
    result = server.call("Bash", fetch(f"{place}/healthz"), allow=[f"Network({place})"])
    assert result["stdout"] == "" and "own ports" in result["sandbox"]
    for bad in ({"hosts": ["localhost"]}, {"hosts": ["https://pkg.test/"]}):
        assert server.post("Bash", {"command": "true"} | bad).status_code == 400
    assert (
        "needs a port"
        in server.post("Bash", {"command": "true"}, allow=["Network(localhost)"]).text
    )


@pytest.mark.slow
def test_a_port_that_is_allowed_and_free_is_left_for_the_commands_own_server(server):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    listen = f"python3 -c 'import socket; socket.create_server((\"127.0.0.1\", {port}))'"
    assert not server.call("Bash", {"command": listen}, allow=[f"Network(localhost:{port})"])[
        "exit_code"
    ]


@pytest.mark.slow
def test_the_users_own_proxy_carries_what_is_allowed_and_nothing_else(server, monkeypatch):
    with site() as (port, seen):
        for name in ("http_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://ann:p%40ss@127.0.0.1:{port}")
        allow = ["Network(far.test)"]
        forged = fetch("http://far.test/a?b", "-H 'Host: other.test'")
        assert server.call("Bash", forged, allow=allow)["stdout"] == "plum"
        server.call("Bash", fetch("https://far.test"), allow=allow)
        server.call("Bash", fetch("https://other.test"), allow=allow)
        assert "ann" not in server.call("Bash", {"command": ": >f; env | grep -i proxy"})["stdout"]

    assert [line for line, _ in seen] == [
        "GET http://far.test/a?b HTTP/1.1",
        "CONNECT far.test:443 HTTP/1.1",
    ]
    assert seen[0][1]["Host"] == "far.test"
    assert seen[1][1]["Proxy-Authorization"] == "Basic YW5uOnBAc3M="


@pytest.mark.slow
def test_a_command_cannot_borrow_the_proxy_of_another(server):
    with site(PUBLIC) as (port, seen):
        held = "echo ${http_proxy##*@} > proxy; sleep 99"
        server.call(
            "Bash", {"command": held, "run_in_background": True}, allow=["Network(pkg.test)"]
        )
        result = server.call("Bash", fetch(f"pkg.test:{port}", "-x $(cat proxy)"))
    assert "password" in result["stdout"] and not seen


@pytest.mark.slow
def test_plan_mode_gets_no_rule_and_no_shared_loopback_but_can_ask(server):
    with site(PUBLIC) as (port, _), site() as (local, seen):
        allow = ["Network(pkg.test)", f"Network(localhost:{local})"]
        server.call("Bash", {"command": "sleep 99 > f", "run_in_background": True}, allow=allow)
        assert server.call("Bash", fetch(f"localhost:{local}"), mode="plan", allow=allow)[
            "exit_code"
        ]
        direct = {"command": f"curl -s http://pkg.test:{port}/"}
        assert server.approved("Bash", direct, mode="plan", allow=allow)["stdout"] == "plum"
    assert not seen


@pytest.mark.slow
def test_a_clients_rule_does_not_lift_a_ceiling(workspace):
    with site(PUBLIC) as (port, seen), tool_server(workspace, max_mode="auto") as server:
        assert "sandbox" in server.call("Bash", fetch(f"pkg.test:{port}"), allow=["Network"])
    assert not seen


@pytest.mark.slow
async def test_headless_the_result_names_the_host_and_the_flag(make_agent):
    model = ScriptedModel(call("Bash", command="curl https://pkg.test/a"), "Stuck.")
    await make_agent(model, mode="auto").run("Fetch it")
    assert "--allowedTools 'Network(pkg.test)'" in model.results_seen[-1].result["error"]
