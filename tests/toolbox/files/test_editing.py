import json

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from sayso.settings import load_settings
from sayso.toolbox.files import changes, editing
from sayso.workspace.call import Call
from sayso.workspace.workspace import Workspace


def edit(server, old, new, name="f", **more):
    return server.call("Edit", {"file_path": name, "old_string": old, "new_string": new, **more})


def write(server, content, name="f"):
    return server.call("Write", {"file_path": name, "content": content})


EDITS = [
    (b"a\r\nb\r\n", "a\nb", "a\nx\nb", b"a\r\nx\r\nb\r\n"),
    (b"a\r\nb\nc\rd", "b", "B", b"a\r\nB\nc\rd"),
    (b"\xef\xbb\xbfk=1\n", "k=1", "k=2", b"\xef\xbb\xbfk=2\n"),
    (b"caf\xe9\nn=1\n", "n=1", "n=2", b"caf\xe9\nn=2\n"),
    (b"caf\xe9\nn=1\n", "caf\ufffd\nn=1", "caf\ufffd\nn=2", b"caf\xe9\nn=2\n"),
    (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
    (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
    (b"a\r\nb\nc\r\n", "a\nb\nc", "A\nB\nC", b"A\r\nB\nC\r\n"),
    (b"a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", b"b\nc\r\n"),
    (b"a\r\nb\r\n", "a\r\n", "a\n", b"a\nb\r\n"),
    (b"a\nb\n", "a\r\nb", "a\r\nc", b"a\nc\n"),
    (b"x = a.*\n", "a.*", r"\1 $& \n", b"x = \\1 $& \\n\n"),
    (b"", "", "first", b"first"),
]


def test_an_edit_changes_the_bytes_asked_for_and_no_others(server, workspace):
    for number, (before, old, new, after) in enumerate(EDITS):
        file = workspace / str(number)
        file.write_bytes(before)
        assert edit(server, old, new, file.name).get("replacements") == 1, before
        assert file.read_bytes() == after


WORDS = st.text("ab é\t", max_size=3)
LINES = st.tuples(WORDS, st.sampled_from([b"", b"\xe9", b"\rz"]), st.sampled_from([b"\n", b"\r\n"]))
FILLER = st.lists(LINES).map(lambda rows: b"".join(a.encode() + b + c for a, b, c in rows))


@pytest.mark.slow
@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([b"", b"\xef\xbb\xbf"]),
    st.lists(FILLER, min_size=2, max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.lists(WORDS, max_size=3),
    st.lists(WORDS, max_size=3),
)
def test_any_edit_leaves_the_rest_of_any_file_alone(workspace, bom, around, end, old, new):
    assume(old != new)

    def file_with(lines):
        return bom + f"<{end.join(lines)}>{end}".encode().join(around)

    (workspace / "f").write_bytes(file_with(old))
    call = Call(Workspace(load_settings(workspace)))
    old_string, new_string = ("<" + "\n".join(lines) + ">" for lines in (old, new))
    assume(old_string != new_string)
    encoding = "" if new_string.isascii() else "utf-8"  # the file may have stray bytes
    result = editing.edit(call, "f", old_string, new_string, True, encoding).apply()
    assert (workspace / "f").read_bytes() == file_with(new)
    assert result["replacements"] == len(around) - 1


def test_a_failed_match_shows_the_real_lines_and_they_work(server, workspace):
    text = "func main() {\n\tsetUp(config)\n\tgo()\n}\n\nfunc other() {\n\treturn totalPrice\n}\n"
    tries = {
        "    go()": "\tgo()",
        "func main() {\n    setUp(config)\n    go()": "func main() {\n\tsetUp(config)\n\tgo()",
        "return total_price": "\treturn totalPrice",
        "2\t\tsetUp(config)\n3\t\tgo()": "\tsetUp(config)\n\tgo()",
    }
    (workspace / "f").write_text(text)
    for wrong, real in tries.items():
        assert edit(server, wrong, "x")["error"].partition("\n")[2] == real
    assert "Read the file" in edit(server, "zzzz qqqq", "x")["error"]
    assert (workspace / "f").read_text() == text


def test_a_failed_match_quotes_no_file_that_read_would_ask_about(server, workspace):
    (workspace.parent / "diary").write_text("my pin is plum7\n")
    arguments = {"file_path": "../diary", "old_string": "my pin is 1234", "new_string": ""}
    assert "plum7" not in server.post("Edit", arguments, ask=["Read(../diary)"]).text


def test_a_change_does_not_show_a_file_that_a_rule_keeps_from_read(server, workspace):
    (workspace / "pay").write_text("name\nplum7\n")
    tries = {"Edit": {"old_string": "name", "new_string": "x"}, "Write": {"content": "x"}}
    for tool, arguments in tries.items():
        arguments = {"file_path": "pay", **arguments}
        assert "plum7" not in server.post(tool, arguments, mode="auto", deny=["Read(pay)"]).text


def test_text_that_occurs_twice_is_replaced_only_on_request(server, workspace):
    (workspace / "f").write_text("x\ny\nx\nooo\n")
    assert "lines 1, 3." in edit(server, "x", "z")["error"]
    assert "lines 4, 4." in edit(server, "oo", "z")["error"]
    assert edit(server, "x", "z", replace_all=True)["replacements"] == 2
    assert (workspace / "f").read_text() == "z\ny\nz\nooo\n"


def test_an_edit_that_cannot_be_meant_is_refused(server, workspace, monkeypatch):
    monkeypatch.setattr(changes, "MAX_FILE_BYTES", 1 << 20)
    (workspace / "f").write_bytes(b"caf\xe9 aaaa\n")
    (workspace / "binary").write_bytes(b"a\0")
    assert "empty" in edit(server, "", "x")["error"]
    assert "the same" in edit(server, "c", "c")["error"]
    assert "not UTF-8" in edit(server, "caf\ufffd", "Caf\ufffd")["error"]
    assert "1 MiB" in edit(server, "a", "b" * 300_000, replace_all=True)["error"]
    assert "binary" in edit(server, "a", "b", "binary")["error"]
    assert "does not exist" in edit(server, "a", "b", "missing")["error"]
    assert (workspace / "f").read_bytes() == b"caf\xe9 aaaa\n"


def test_half_a_character_is_not_written(server, workspace):
    body = json.dumps({"file_path": "f", "content": "\udce9"})
    headers = {"Content-Type": "application/json", "Sayso-Mode": "auto"}
    assert server.http.post("/tools/Write", content=body, headers=headers).status_code == 400
    assert not (workspace / "f").exists()


def test_write_makes_a_file_and_its_folders(server, workspace):
    assert write(server, "a\r\nb\nc", "new/deep/f")["created"]
    assert (workspace / "new/deep/f").read_bytes() == b"a\r\nb\nc"
    assert "names a folder" in write(server, "", "other/")["error"]


def test_write_keeps_what_read_does_not_show(server, workspace):
    (workspace / "f").write_bytes(b"\xef\xbb\xbfa\r\ncaf\xe9\r\n")
    assert write(server, "A\ncaf\ufffd\nnew\n")["created"] is False
    assert (workspace / "f").read_bytes() == b"\xef\xbb\xbfA\r\ncaf\xe9\r\nnew\r\n"


@pytest.mark.parametrize(
    ("name", "language", "sound", "broken"),
    [
        ("a.py", "Python", "x = (1)\n", "x = (1\n"),
        ("a.JSON", "JSON", "[1]", "[" * 100_000),
        ("a.toml", "TOML", "\ufeffa = 1\n", "a = \n"),
    ],
    ids=["python", "json", "toml"],
)
def test_a_change_that_breaks_the_syntax_says_so_once(server, name, language, sound, broken):
    assert "warning" not in write(server, sound, name)
    assert f"not valid {language}" in write(server, broken, name)["warning"]
    assert "warning" not in write(server, broken + "\n", name)


def test_the_preview_is_the_whole_diff_and_the_result_a_capped_one(server, workspace):
    arguments = {"file_path": "f", "content": "".join(f"line {n}\n" for n in range(2000))}
    assert server.post("Write", arguments).json()["preview"].endswith("+line 1999\n")
    assert not (workspace / "f").exists()
    diff = server.approved("Write", arguments)["diff"]
    assert diff.startswith("--- /dev/null\n+++ b/f\n@@ -0,0 +1,2000 @@\n+line 0\n")
    assert diff.endswith("more lines]\n")
