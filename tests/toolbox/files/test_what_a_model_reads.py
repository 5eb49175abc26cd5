import sys
from pathlib import Path

import pytest

from sayso.extensions.mcp.remote import RemoteTool
from sayso.protocol.results import WORDINGS, result_text
from sayso.tools import TOOL_REGISTRY
from support.scripts import call

CODE = 'print("a\\tb", "é")\n'
LONG = "".join(f"line {number}\n" for number in range(200))


def test_code_reaches_the_model_unescaped(make_agent, endpoint, put):
    put("a.py", CODE)
    endpoint.script(call("Read", file_path="a.py"), call("Bash", command="cat a.py"), "Done.")
    make_agent(mode="full").chat("Show a.py")
    seen = [m["content"] for m in endpoint.requests[-1]["messages"] if m["role"] == "tool"]
    assert seen == [f"1\t{CODE.strip()}", CODE]


def test_a_read_costs_little_more_than_the_file(model, put):
    source = (Path(__file__).parents[3] / "src/sayso/policy/bash/script.py").read_text()
    put("a.py", source)
    assert len(model("Read", file_path="a.py")) <= 1.11 * len(source)


def test_a_change_is_confirmed_in_a_line(model):
    assert model("Write", file_path="a.txt", content=LONG) == "Created a.txt."
    edit = {"file_path": "a.txt", "old_string": "line 19", "new_string": "", "replace_all": True}
    assert model("Edit", **edit) == "Edited a.txt in 11 places, the first at line 20."


@pytest.mark.parametrize(
    ("tool", "result", "text"),
    [
        ("Bash", {"stdout": "", "stderr": "", "exit_code": 0}, "(no output)"),
        (
            "Bash",
            {"stdout": "a", "stderr": "b\n", "exit_code": 2},
            "a\nstderr:\nb\nerror: exit code 2",
        ),
        (
            "Bash",
            {"stdout": "a\n", "error": "Late.", "sandbox": "No."},
            "a\nerror: Late.\nsandbox: No.",
        ),
        (
            "Bash",
            {"stdout": "F\n", "exit_code": 0, "checks": [{"command": "pytest", "exit_code": 1}]},
            "F\nerror: `pytest` had exit code 1",
        ),
        ("Jobs", {"stdout": "", "exit_code": 0}, "It has ended, with exit code 0."),
        ("Jobs", {"jobs": [{"id": "a", "command": "x", "running": True}]}, "a (running): x"),
        ("Grep", {"matches": ['a:1:"x"'], "note": "Capped."}, 'a:1:"x"\nwarning: Capped.'),
        ("Grep", {"counts": {"a": 2}}, "a:2"),
        ("Read", {"error": "No file."}, "error: No file."),
        ("Read", {"output": "a [...] b", "note": "Cut."}, "a [...] b\nwarning: Cut."),
        ("Read", {"file_path": "a", "size": 1}, "file_path: a\nsize: 1"),
        (
            "Glob",
            {"files": [], "hook_feedback": "a\nb", "hook_notice": "c"},
            "hook_feedback:\na\nb",
        ),
        (
            "mine",
            {"content": "a", "rows": [{"é": None}], "image": 3},
            'a\nrows: [{"é":null}]\nimage: 3',
        ),
    ],
)
def test_a_result_reads_as_text_and_loses_nothing(tool, result, text):
    assert result_text(tool, result) == text


def test_every_wording_is_that_of_a_built_in_tool():
    assert WORDINGS.keys() <= TOOL_REGISTRY.keys()


def test_cut_output_keeps_its_end_and_says_how_to_get_the_rest(model):
    text = model("Bash", command="seq 50000")
    assert "bytes cut, from offset" in text and "\n50000\nwarning: " in text
    job = text.partition("with id ")[2].split()[0]
    assert model("Jobs", id=job, offset=0).startswith("1\n2\n")


def test_a_progress_bar_is_its_last_frame_to_a_model_only(model, server):
    command = r"printf 'a\r\n'; printf '\r\033[32m%s of 3000 files\033[0m' $(seq 3000); echo"
    assert model("Bash", command=command) == "a\r\n3000 of 3000 files\n"
    assert "\r\x1b[32m1 of" in server.call("Bash", {"command": command}, mode="full")["stdout"]


def test_a_display_of_several_lines_is_its_last_frame(model):
    command = r"printf 'start\na 0\nb 0\n'; printf '\033[2A\033[Ka %s\nb %s\n' 1 1 2 2"
    assert model("Bash", command=command) == "start\na 2\nb 2\n"


def test_a_part_that_was_asked_for_comes_with_no_warning_or_repeated_name(model, put):
    put("a", LONG)
    text = model("Read", file_path="a", offset=3, limit=1)
    assert text == "3\tline 2\n(Lines 3-3 of 200 are shown. For more, use offset=4.)"
    text = model("Grep", pattern="line 77", path="a", output_mode="content", context=1)
    assert text == "77-line 76\n78:line 77\n79-line 78"


def test_null_is_absent_for_an_mcp_tool_too_unless_its_schema_takes_null():
    properties = {"a": {"type": "string"}, "b": {"type": ["string", "null"]}}
    tool = RemoteTool(print, "read", schema={"properties": properties})
    assert tool.validate({"a": None, "b": None}) == {"b": None}


def test_null_is_as_if_absent(model, server, put):
    put("a", "x\n")
    assert model("Read", file_path="a", offset=None, pages=None) == "1\tx"
    assert model("Grep", pattern="x", **{"-i": None, "output_mode": None}) == "a"
    assert "file_path" in server.post("Read", {"file_path": None}).json()["detail"]


def test_a_models_own_command_does_not_make_it_read_again(model, put):
    path = put("a", LONG)
    model("Read", file_path="a")
    model("Bash", command="sed -i.bak s/line/row/ a")
    assert (
        model("Edit", file_path="a", old_string="row 77", new_string="x") == "Edited a at line 78."
    )
    assert "Read it first" in model("Write", file_path="a", content=LONG)
    path.write_text("row 78\n")
    model("Bash", command="touch other")
    assert "Read it again" in model("Edit", file_path="a", old_string="row 78", new_string="x")


def test_a_write_cannot_drop_what_the_model_never_saw(model, server, put):
    paths = [put(name, LONG + name) for name in "abcd"]
    assert "Read it first" in model("Write", file_path="a", content="x\n")
    assert paths[0].read_text() == LONG + "a"
    model("Read", file_path="a")
    model("Bash", command=f"cat b; head -3 c; cat > e <<EOF\n{LONG.upper()}EOF")
    written = {name: model("Write", file_path=name, content="x\n") for name in "abce"}
    assert [name for name, text in written.items() if text.startswith("error:")] == ["c"]
    assert "error" not in server.call("Write", {"file_path": "d", "content": "x\n"})


def test_a_name_that_only_looks_right_is_shown(model, put):
    put("My\u00a0Shots/at 9.41\u202fAM.txt", "x")
    for text in (
        model("Read", file_path="My Shots/at 9.41 AM.txt"),
        model("Edit", file_path="my shots/at 9.41 AM.txt", old_string="x", new_string="y"),
        model("Grep", pattern="x", path="My Shots/at 9.41 AM.txt"),
    ):
        assert "My\u00a0Shots/at 9.41\u202fAM.txt" in text and "U+202F" in text


def test_a_denied_name_is_not_suggested(server, put):
    put("private.txt", "x")
    result = server.call("Read", {"file_path": "privat.txt"}, deny=["Read(private.txt)"])
    assert "private" not in result["error"]


@pytest.mark.parametrize(
    ("stored", "old", "named"),
    [
        ("10\u00a0kg", "10 kg", "The file has U+00A0 (NO-BREAK SPACE)"),
        ("a\u200bb", "ab", "The file has U+200B"),
        ("it's", "it\u2019s", "old_string has U+2019"),
    ],
)
def test_a_character_that_only_looks_right_is_named(model, put, stored, old, named):
    put("a", f"first\n{'filler ' * 40}{stored}\n")
    text = model("Edit", file_path="a", old_string=old, new_string="x")
    assert named in text and "line 2" in text


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python reads the syntax itself")
def test_syntax_is_judged_by_the_projects_python(model, put):
    assert "warning:" in model("Write", file_path="old/a.py", content="type A = int\n")
    put("pyproject.toml", '[project]\nrequires-python = ">=3.12"\n')
    newer = 'type A[T = int] = list[T]\ndef f[T](x: T): return f"{x["a"]}"\n'
    assert model("Write", file_path="src/a.py", content=newer) == "Created src/a.py."
    assert "near line 3" in model("Write", file_path="src/b.py", content=f"{newer}def g(:\n")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Glob", {"pattern": ".venv/lib/site.py"}),
        ("Glob", {"pattern": ".venv/**/site.py"}),
        ("Glob", {"pattern": "**/site.py", "path": ".venv"}),
        ("Grep", {"pattern": "found", "path": ".venv"}),
        ("Grep", {"pattern": "f(?=ound)", "path": ".venv"}),
    ],
)
def test_what_is_ignored_is_found_by_name(model, put, tool, arguments):
    put(".gitignore", ".venv/\n")
    put(".venv/.gitignore", "*\n")
    put(".venv/lib/site.py", "found\n")
    assert model(tool, **arguments).split("\n")[0] == ".venv/lib/site.py"
    assert model("Glob", pattern="**/site.py").startswith("warning: No file matches")


def test_naming_a_secret_or_a_way_out_finds_nothing(model, put, workspace):
    put(".env", "A=1\n")
    (workspace / "up").symlink_to(put("../outside/a", "x").parent)
    assert model("Glob", pattern="{.env,up/a,up/*}").startswith("warning: No file matches")
