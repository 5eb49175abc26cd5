import json
import socket

import httpx
import pytest

from sayso.http.bodies import MAX_BODY_BYTES
from sayso.tools import TOOL_REGISTRY, TOOL_SCHEMAS
from sayso.workspace.tool import Tool
from support.serving import TOKEN, tool_server

JSON = {"Content-Type": "application/json"}
PUBLIC = {"get_nanotime", "day_of_week_from_nanotime", "format_date", "translate", "ltr_evaluate"}
PHRASE = {"language": "Latin", "english": "cat", "translation": "feles"}


@pytest.fixture
def stranger(server):
    """A client with no token."""
    with httpx.Client(base_url=server.url, trust_env=False, verify=False) as http:
        yield http


def exchange(server, request):
    """The status that raw bytes get."""
    with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), 10) as connection:
        connection.sendall(request)
        return int(connection.recv(1000).split()[1])


def test_health_and_the_tool_list_need_no_token(stranger):
    assert stranger.get("/healthz").json() == {"status": "ok"}
    listing = stranger.get("/tools").json()
    assert listing["names"] == list(TOOL_REGISTRY)
    assert listing["schemas"] == TOOL_SCHEMAS


def test_a_result_and_a_tools_own_failure_are_both_200(stranger):
    good = stranger.post("/tools/ltr_evaluate", json={"expr": "2 + 2 * 3"})
    bad = stranger.post("/tools/ltr_evaluate", json={"expr": "2 + *"})
    assert (good.status_code, bad.status_code) == (200, 200)
    assert good.json() == {"name": "ltr_evaluate", "result": {"value": 12}}
    assert bad.json()["result"] == {"error": "Syntax error in expression: 2 + *"}


def test_a_call_without_arguments_needs_no_body(stranger):
    assert stranger.post("/tools/get_nanotime").json()["result"]["nanotime"] > 10**18


def test_only_clock_phrase_and_arithmetic_tools_answer_without_the_token(stranger):
    statuses = {name: stranger.post(f"/tools/{name}").status_code for name in TOOL_REGISTRY}
    assert {name for name, status in statuses.items() if status != 401} == PUBLIC
    assert stranger.post("/workspace/briefing").status_code == 401


def test_a_wrong_token_is_told_where_the_right_one_is(stranger, home):
    for offered in (b"", b"Bearer", b"Bearer wrong", f"Basic {TOKEN}".encode(), b"Bearer \xff"):
        refused = stranger.post(
            "/tools/add_phrase", json=PHRASE, headers={"Authorization": offered}
        )
        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
        assert "sayso token" in refused.json()["detail"]
    assert not (home / "phrases.json").exists()


def test_an_unknown_tool_is_404_and_lists_the_real_ones(server):
    response = server.post("get_time")
    assert response.status_code == 404
    assert "get_nanotime" in response.json()["detail"]


def test_a_bad_body_is_400_with_its_cause(server):
    for body, cause in {
        b"{}": "nanotime: Field required",
        b'{"nanotime": "soon"}': "valid integer",
        b'{"nanotime": 1.5}': "valid integer",
        b'{"nanotime": false}': "valid integer",
        b'{"nanotime": 1, "zone": "UTC"}': "This tool takes nanotime, fmt",
        b'{"nanotime": 1, "\\ud800": 1}': "Bad arguments",
        b'{"nanotime": NaN}': "not a finite number",
        b'{"nanotime": 1e999}': "not a finite number",
        b'{"nanotime": ' + b"9" * 5000 + b"}": "not valid JSON",
        b'{"nanotime": ': "not valid JSON",
        b'{"fmt": "\xff"}': "not valid JSON",
        b"[1]": "must be a JSON object",
        b'{"fmt": ' + b"[" * 100 + b"]" * 100 + b"}": "nests more than 64",
        b"[" * 100_000: "not valid JSON",
    }.items():
        response = server.http.post("/tools/format_date", content=body, headers=JSON)
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), body[:40]


def test_a_body_saved_with_a_bom_and_crlf_works(server):
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    body = b'\xef\xbb\xbf{\r\n"expr": "1 + 1"}\r\n'
    response = server.http.post("/tools/ltr_evaluate", content=body, headers=headers)
    assert response.json()["result"] == {"value": 2}


def test_bad_sayso_headers_are_400(server):
    for name, value in [("Sayso-Mode", "yolo"), ("Sayso-Rules", "{"), ("Sayso-Rules", "[[1]]")]:
        response = server.post("get_nanotime", headers={name: value})
        assert response.status_code == 400
        assert name in response.json()["detail"]


def test_a_body_that_is_too_large_is_413_whether_announced_or_not(server):
    head = "POST /tools/translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    assert exchange(server, f"{head}Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode()) == 413
    chunks = (b" " * (1 << 20) for _ in range((MAX_BODY_BYTES >> 20) + 1))
    assert server.http.post("/tools/translate", content=chunks, headers=JSON).status_code == 413


@pytest.mark.parametrize("tool", ["Write", "translate"])
def test_a_large_body_with_no_token_is_refused_before_it_is_read(server, tool):
    head = f"POST /tools/{tool} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    assert exchange(server, f"{head}Content-Length: 9000000\r\n\r\n".encode()) == 401
    [entry] = server.ask("audit")["entries"]
    assert (entry["tool"], entry["rule"]) == (tool, "the server (401)")


def test_a_client_that_leaves_halfway_through_a_body_logs_no_traceback(workspace, capfd):
    with tool_server(workspace, wait=True) as server:
        with socket.create_connection(("127.0.0.1", httpx.URL(server.url).port)) as connection:
            connection.sendall(
                b"POST /tools/translate HTTP/1.1\r\nHost: localhost\r\n"
                b"Content-Type: application/json\r\nContent-Length: 99\r\n\r\n{"
            )
        assert server.http.get("/healthz").is_success
    assert "Traceback" not in capfd.readouterr().err


def test_what_a_web_page_could_forge_is_refused_and_audited(server, home):
    forgeries = [
        ({"Host": "rebound.test"}, 403),
        ({"Host": "localhost.rebound.test:8000"}, 403),
        ({"Origin": "https://elsewhere.test"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Content-Type": "text/plain"}, 400),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 400),
    ]
    for headers, status in forgeries:
        assert server.post("add_phrase", PHRASE, headers=headers).status_code == status, headers
    assert not (home / "phrases.json").exists()
    audit = (server.settings.workspace_state / "audit.jsonl").read_text().splitlines()
    assert [json.loads(line)["decision"] for line in audit] == ["rejected"] * len(forgeries)


def test_its_own_page_and_a_listed_host_are_let_in(workspace):
    with tool_server(workspace, allowed_hosts="Tools.test, other.test:8443") as server:
        for headers in (
            {"Origin": server.url},
            {"Host": "[::1]:8000"},
            {"Host": "tools.test", "Origin": "https://tools.test"},
            {"Host": "other.test:8443"},
        ):
            assert server.post("get_nanotime", headers=headers).status_code == 200, headers


def test_a_deny_rule_is_403_and_is_named(server):
    response = server.post("get_nanotime", deny=["get_nanotime"], mode="full")
    assert response.status_code == 403
    assert "get_nanotime" in response.json()["rule"]


def test_a_bug_in_a_tool_is_500_and_the_server_goes_on(server, monkeypatch):
    monkeypatch.setitem(TOOL_REGISTRY, "broken", Tool(lambda: 1 / 0, "read"))
    response = server.post("broken")
    assert response.status_code == 500
    assert "ZeroDivisionError" in response.json()["detail"]
    assert server.call("ltr_evaluate", {"expr": "1"}) == {"value": 1}
