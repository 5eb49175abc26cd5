"""What stands for cut or hidden text never reaches a file."""

import pytest

from sayso.extensions.instructions import CUT
from sayso.toolbox.cuts import LINE_CUT

LONG = "start " + "x " * 850 + "needle " + "y " * 893 + "e"
TEXT = f"first\n{LONG}\nlast\n"


def write(server, content, name="f"):
    return server.call("Write", {"file_path": name, "content": content})


def edit(server, old, new):
    return server.call("Edit", {"file_path": "f", "old_string": old, "new_string": new})


def as_read(server):
    numbered = server.call("Read", {"file_path": "f"})["content"].split("\n")
    return "".join(line.partition("\t")[2] + "\n" for line in numbered)


def test_a_line_that_read_cut_is_not_written_back(server, put):
    file = put("f", TEXT)
    seen = as_read(server)
    assert len(LONG) == 3500
    assert "was cut" in write(server, seen.replace("first", "1st"))["error"]
    assert "was cut" in write(server, seen, "copy")["error"]
    assert "was cut" in edit(server, seen, "other")["error"]
    assert "was cut" in edit(server, "last\n", seen)["error"]
    assert "where Read cut it" in write(server, seen.replace(f" {LINE_CUT}", ""))["error"]
    assert file.read_text() == TEXT
    assert "error" not in edit(server, "start", "begin")
    assert file.read_text() == TEXT.replace("start", "begin")


def test_what_any_other_tool_cut_is_not_written(server, put, workspace):
    put("f", TEXT)
    grep = {"path": "f", "output_mode": "content"}
    shown = [
        *(server.call("Grep", grep | {"pattern": p})["matches"][0] for p in ("start", "needle")),
        server.call("Grep", grep | {"pattern": "y e$"})["matches"][0].split(":", 2)[2],
        server.call("search_code", {"query": "needle"})["results"][0]["text"],
        server.call("Bash", {"command": "seq 100000"}, mode="full")["stdout"],
        write(server, "line\n" * 2000, "many")["diff"],
        CUT,
    ]
    for text in shown:
        assert "was cut" in write(server, text, "copy")["error"], text[-80:]
    assert not (workspace / "copy").exists()


def test_a_file_that_really_holds_a_marker_stays_editable(server, put):
    file = put("f", f'MARKER = "{LINE_CUT}"\n')
    assert "error" not in edit(server, f'MARKER = "{LINE_CUT}"', f'CUT = "{LINE_CUT}"')
    assert "error" not in write(server, as_read(server) + LONG + "\n")
    assert "was cut" in write(server, as_read(server))["error"]
    assert file.read_text() == f'CUT = "{LINE_CUT}"\n{LONG}\n'


@pytest.mark.parametrize(
    "text",
    ["parts = [cut]", f"words[cut] = {'a + ' * 30}b", f"{'Prose. ' * 50}[...]", "[redacted:NAME]"],
    ids=["list", "index", "quotation", "no such secret"],
)
def test_text_that_only_looks_like_a_marker_is_written(server, workspace, text):
    assert "error" not in write(server, text)
    assert (workspace / "f").read_text() == text
