import subprocess
import sys

from sayso.protocol import Caller
from sayso.settings import load_settings
from sayso.tools import TOOL_REGISTRY
from support.serving import tool_server

TOOLS = '''
    from __future__ import annotations
    import dataclasses, datetime, pathlib, sys
    import sayso

    @dataclasses.dataclass
    class Due:
        on: datetime.date

    @sayso.tool
    def postpone(due: Due, after: datetime.date, days: int = 1) -> Due:
        """Move a date."""
        return Due(max(due.on, after) + datetime.timedelta(days))

    @sayso.tool(risk="read")
    async def ratio(a: float, b: float):
        return [a / b]

    @sayso.tool(risk="read")
    def misbehave(how: str):
        return {"exit": sys.exit, "object": object, "stop": iter(()).__next__}[how]()

    @sayso.tool(risk="write")
    def touch(path: str) -> None:
        pathlib.Path(path).write_text("new")
'''


def notices(server):
    return server.ask("briefing", prompt="hi", first=True)["notices"]


def test_a_marked_function_is_a_tool_like_any_other(put, workspace):
    put(".sayso/tools/mine.py", TOOLS)
    with tool_server(workspace, trust_folder=True) as server:
        assert {"postpone", "ratio"} < set(server.http.get("/tools").json()["names"])
        page = server.http.get("/openapi.json").json()["paths"]["/tools/postpone"]
        assert page["post"]["summary"] == "Move a date"

        dates = {"due": {"on": "2030-01-31"}, "after": "2020-01-01"}
        assert server.approved("postpone", dates, mode="auto") == {"on": "2030-02-01"}
        assert server.post("postpone", {"due": 3}).status_code == 400
        assert server.call("ratio", {"a": 1, "b": 4}, mode="plan") == {"value": [0.25]}
        assert server.call("ratio", {"a": 1, "b": 0})["error"].startswith("ZeroDivisionError")
        for how in ("exit", "object", "stop"):
            assert server.call("misbehave", {"how": how})["error"]

        server.call("touch", {"path": str(workspace / "made")}, conversation="c", turn="t")
        assert (workspace / "made").exists()
        server.ask("undo", Caller("c"))
        assert not (workspace / "made").exists()
    assert not list(workspace.rglob("__pycache__"))


def test_each_bad_file_or_name_gives_one_notice_and_breaks_nothing(put, home, server):
    put(home / "tools/a.py", "import no_such_module")
    put(home / "tools/b.py", "raise SystemExit(1)")
    put(home / "tools/c.py", "import sayso\n@sayso.tool(risk='none')\ndef f(): ...")
    signatures = ["read()", "Task()", "spread(*values)", "vague(x: 'Missing')", "fine()"]
    functions = "".join(f"@sayso.tool(risk='read')\ndef {s}: return 1\n" for s in signatures)
    put(home / "tools/d.py", f"import sayso\n{functions}")

    culprits = ["no_such_module", "b.py", "risk=", "tool read", "tool Task", "*args", "Missing"]
    for culprit, notice in zip(culprits, notices(server), strict=True):
        assert culprit in notice
    assert server.call("fine") == {"value": 1} and server.call("get_nanotime")


def test_a_folders_tools_load_only_as_they_were_trusted(put, workspace):
    marker = f"open({str(workspace / 'ran')!r}, 'w').close()"
    put(".sayso/tools/mine.py", marker)
    with tool_server(workspace) as server:
        assert server.http.get("/tools").json()["names"] == list(TOOL_REGISTRY)

    trusted = load_settings(workspace).fingerprint
    with tool_server(workspace, trust_folder=trusted) as server:
        put(".sayso/tools/mine.py", f"{marker} # changed")
        put(".sayso/tools/new.py", marker)
        assert "changed since trust was checked" in notices(server)[0]
    assert not (workspace / "ran").exists()
    assert not load_settings(workspace, trust_folder=trusted).trusted  # as a restarted child does


def test_a_plain_function_in_the_registry_is_served_and_asks(server, monkeypatch):
    def shout(text: str) -> str:
        return text.upper()

    monkeypatch.setitem(TOOL_REGISTRY, "shout", shout)
    assert "shout" in server.http.get("/tools").json()["names"]
    assert server.approved("shout", {"text": "hi"}) == {"value": "HI"}


def test_the_decorator_leaves_a_function_callable_and_imports_neither_process():
    code = "import sayso, sys; assert sayso.tool(lambda: 1)() == 1; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "httpx", "asyncio", "sayso.agent", "sayso.tools"} & set(loaded)
