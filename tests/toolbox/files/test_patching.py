import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.toolbox.files.hunks import patched
from sayso.workspace.call import ToolError
from support.providers import KEY, OpenAI
from support.scripts import call, calls
from support.serving import serving, tool_server

CODE = "def a():\n    x = 1\n\ndef b():\n    x = 1\n"


def update(diff, name="f"):
    return {"operation": "update_file", "file_path": name, "diff": diff}


@pytest.mark.parametrize(
    ("before", "diff", "after"),
    [
        (CODE, "@@ def b():\n-    x = 1\n+    x = 2\n", CODE[:-2] + "2\n"),
        (CODE, "@@ def b():\n def b():\n-    x = 1\n+    x = 2\n", CODE[:-2] + "2\n"),
        (CODE, "-    x = 1\n+    x = 2\n*** End of File", CODE[:-2] + "2\n"),
        (CODE, "@@\n-    x = 1\n\n def b():\n", "def a():\n\ndef b():\n    x = 1\n"),
        ("A\n f\n  1\nB\n f\n  1\n", "@@ B\n@@  f\n-  1\n+  2", "A\n f\n  1\nB\n f\n  2\n"),
        ("a\nb\n", "@@ -1,2 +1,2 @@\n a\n-b\n+c\n \n*** End Patch", "a\nc\n"),
        ("a\nb\n", "@@ a\n+c", "a\nc\nb\n"),
        ("a\nb", "+c", "a\nb\nc"),
        ("", "+a", "a\n"),
        ("a  \n\tb\nc\n", " a\n     b\n-c\n+d", "a  \n\tb\nd\n"),
        ("\ufeffa\r\nb\nc\udce9\r\n", "-a\n+A\n-b\n+B\n c\ufffd", "\ufeffA\r\nB\nc\udce9\r\n"),
    ],
)
def test_a_patch_changes_its_lines_and_no_other_byte(before, diff, after):
    assert patched(before, diff) == after


@pytest.mark.parametrize(
    ("diff", "said"),
    [
        ("-def a():\n+def c():\n@@\n-    x = 2\n", "hunk 2 are not in the file. The nearest"),
        ("-def b():\n@@\n-def a():\n", "in order"),
        ("@@ def c():\n-    x = 1\n", "several places"),
        ("def a():\n+x", "must start with"),
        (" def a():", "changes nothing"),
    ],
)
def test_a_patch_applies_whole_or_not_at_all(server, put, diff, said):
    file = put("f", CODE)
    assert said in server.call("apply_patch", update(diff))["error"]
    assert file.read_text() == CODE


LINE = st.tuples(st.text(" ab\t@+-*\x0c\u2028", max_size=4), st.sampled_from(["\n", "\r\n"]))


@given(st.lists(st.tuples(LINE, st.sampled_from(["far", " ", "-", "+"])), max_size=12))
def test_any_change_written_as_hunks_gives_the_new_file(rows):
    numbered = [(f"{text}{n}", end, sign) for n, ((text, end), sign) in enumerate(rows)]
    numbered = [("first", "\n", " "), *numbered, ("last", "\n", "-")]
    diff = "".join(
        f"@@\n {text}\n" if sign == "far" else f"{sign}{text}\n" for text, _, sign in numbered
    )
    result = patched("".join(text + end for text, end, sign in numbered if sign != "+"), diff)
    assert result.replace("\r\n", "\n") == "".join(
        f"{t}\n" for t, _, sign in numbered if sign != "-"
    )
    assert all(text + end in result for text, end, sign in numbered if sign in ("far", " "))


@given(
    st.text("ab\n\r "),
    st.lists(st.sampled_from(["@@", "@@ a", " a", "-b", "+c", "", "*** End of File"])),
)
def test_any_diff_applies_or_is_refused(before, lines):
    with suppress(ToolError):
        assert patched(before, "\n".join(lines)).count("c") == lines.count("+c")


def test_rules_and_previews_take_it_for_an_edit(server, put):
    put("f", "a\n")
    assert (
        server.post("apply_patch", update("-a"), mode="full", deny=["Edit(f)"]).status_code == 403
    )
    created = {"operation": "create_file", "file_path": "g", "diff": "+a"}
    assert server.post("apply_patch", created, mode="full", deny=["Write(g)"]).status_code == 403
    assert server.post("apply_patch", created, mode="full", tools=("Read",)).status_code == 403
    assert server.post("apply_patch", created, mode="full", tools=("Write",)).status_code == 200
    asked = server.post("apply_patch", {"operation": "delete_file", "file_path": "f"}, mode="ask")
    assert "+++ /dev/null" in asked.text and "Edit(" in asked.text


def test_a_link_is_not_followed_to_delete_its_target(server, put, workspace):
    (workspace / "link").symlink_to(file := put("f", "a\n"))
    assert (
        "link"
        in server.call("apply_patch", {"operation": "delete_file", "file_path": "link"})["error"]
    )
    assert file.exists()


def test_a_hook_on_edit_sees_it_as_one(put, workspace):
    hook = {"matcher": "Edit", "hooks": [{"type": "command", "command": "cat > seen; exit 2"}]}
    put(".sayso/hooks.json", json.dumps({"PreToolUse": [hook]}))
    file = put("f", "a\n")
    with tool_server(workspace, trust_folder=True) as server:
        assert server.post("apply_patch", update("-a\n+b"), mode="full").status_code == 403
    seen = json.loads((workspace / "seen").read_text())
    assert (seen["tool_name"], seen["tool_input"]["new_string"], file.read_text()) == (
        "Edit",
        "b",
        "a\n",
    )


TWO_HUNKS = update("@@\n a\n-b\n+KEY\n\n@@\n c\n+KEY\n")
NEW_FILE = {"operation": "create_file", "file_path": "f", "diff": "+KEY\n+\n+z\n"}


@pytest.mark.needs("jq")
@pytest.mark.parametrize(
    ("patch", "change", "expected"),
    [
        (TWO_HUNKS, ".", "a\r\nKEY\r\n\r\nc\r\nKEY\r\n"),
        (TWO_HUNKS, '.new_string |= gsub("KEY"; "x")', "a\r\nx\r\n\r\nc\r\nx\r\n"),
        (TWO_HUNKS, '.new_string += "\\nmore"', None),
        (
            update("-b\n+B"),
            '{file_path, old_string, new_string: "1\\n2"}',
            "a\r\n1\r\n2\r\n\r\nc\r\n",
        ),
        (update("-b\n+B"), '.diff = "-a\\n+A"', "A\r\nb\r\n\r\nc\r\n"),
        (NEW_FILE, '{file_path, content: ("#\\n" + .content)}', "#\r\nKEY\r\n\r\nz\r\n"),
    ],
)
def test_a_hook_may_rewrite_it_as_an_edit(put, workspace, patch, change, expected):
    rewrite = f"{{hookSpecificOutput: {{updatedInput: (.tool_input | {change})}}}}"
    hook = {"matcher": "Edit|Write", "hooks": [{"type": "command", "command": f"jq '{rewrite}'"}]}
    put(".sayso/hooks.json", json.dumps({"PreToolUse": [hook]}))
    (file := workspace / "f").write_bytes(before := b"a\r\nb\r\n\r\nc\r\n")
    with tool_server(workspace, trust_folder=True) as server:
        answer = server.post("apply_patch", patch, mode="full")
    assert file.read_bytes() == (expected.encode() if expected else before), answer.text
    assert expected or "does not fit this patch" in answer.text


def test_an_openai_model_patches_files_and_undo_takes_it_back(make_agent, server, put, workspace):
    put("kept", "a\n"), put("gone", "b\n")
    mock = OpenAI()
    patches = calls(
        call("apply_patch", type="update_file", path="kept", diff="@@\n-a\n+A\n"),
        call("apply_patch", type="create_file", path="new/file", diff="+c\n"),
        call("apply_patch", type="delete_file", path="gone"),
        call("apply_patch", type="update_file", path="kept", diff="-missing\n"),
    )
    mock.script(patches, "Done.")
    with serving(mock.app) as url:
        flags = {"openai_url": f"{url}/v1", "openai_key": KEY, "provider": "openai"}
        make_agent(mode="auto", **flags).chat("Patch them.")

    def files():
        return {p.name: p.read_text() for p in workspace.rglob("*") if p.is_file()}

    outputs = mock.requests[1]["input"][-4:]
    assert [item["status"] for item in outputs] == ["completed"] * 3 + ["failed"]
    assert files() == {"kept": "A\n", "file": "c\n"} and outputs[2]["output"] == "Deleted gone."
    server.ask("undo")
    assert files() == {"kept": "a\n", "gone": "b\n"}
