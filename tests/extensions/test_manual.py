import re

import httpx

import sayso.server
from sayso.protocol import Json
from sayso.tools import TOOL_REGISTRY
from sayso.workspace.call import Call, ToolError
from sayso.workspace.tool import Tool
from support.paths import CHECKOUT
from support.scripts import call
from support.serving import TOKEN, serving, tool_server

DOCS = CHECKOUT / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_the_python_pages_examples_run(put, workspace, endpoint, server, monkeypatch, capsys):
    put("README.md", "A demo.")
    monkeypatch.chdir(workspace)
    monkeypatch.setenv("AGENT_SERVER_URL", server.url)
    monkeypatch.setenv("AGENT_SERVER_TOKEN", TOKEN)
    monkeypatch.setitem(TOOL_REGISTRY, "shout", TOOL_REGISTRY["Read"])  # so that it is taken out
    endpoint.script(call("Read", file_path="README.md"), "It is a demo.")
    endpoint.script(call("Write", file_path="notes.txt", content="hello\n"), "Written.")
    endpoint.script(call("Read", file_path="notes.txt"), "It says hello.")

    for example in examples("python.md", "python"):
        exec(example, names := {})
    del sayso.server.app  # it was built for this test's folder

    printed = capsys.readouterr().out
    assert printed.startswith("It is a demo.\n") and "+hello" in printed
    assert printed.endswith("[Read]\nIt says hello. (done)\n{'value': 20}\n")
    assert "Written." in str(endpoint.requests[-1]["messages"])
    with serving(names["app"], wait=True) as url:
        assert "shout" in httpx.get(f"{url}/tools", trust_env=False).json()["names"]


def test_the_extending_pages_examples_work(put, workspace, monkeypatch):
    own, built_in, line = examples("extending.md", "python")
    put(".sayso/tools/words.py", own)
    put(".sayso/hooks.json", *examples("extending.md", "json"))
    put(".agents/skills/release/SKILL.md", examples("extending.md", "markdown")[1])
    exec(built_in, names := {"Call": Call, "Json": Json, "ToolError": ToolError, "Tool": Tool})
    [(name, tool)] = eval("{" + line.replace("lines.", "") + "}", names).items()
    monkeypatch.setitem(TOOL_REGISTRY, name, tool)
    text = put("a.txt", "one two\nthree\n")

    with tool_server(workspace, trust_folder=True) as server:
        assert server.call("count_words", {"path": str(text)}) == {"value": 3}
        assert server.call("count_lines", {"file_path": "a.txt"}) == {"lines": 2}
        assert server.post("count_lines", {"file_path": ".env"}).status_code == 403
        refused = server.post("Write", {"file_path": "migrations/1.sql", "content": ""})
        assert refused.json()["detail"] == "Migrations are generated."
        assert server.call("Write", {"file_path": "b.sql", "content": ""})
        assert "tag it" in server.call("Skill", {"skill": "release"})["content"]
