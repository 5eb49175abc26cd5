"""Each test runs with rg, and again with the built-in search."""

import os

import pytest

from sayso.toolbox.search import builtin, pages, scope
from sayso.toolbox.search import grep as contents
from support.trees import plant


@pytest.fixture(params=[pytest.param("rg", marks=pytest.mark.needs("rg")), "built-in"])
def grep(request, server, monkeypatch):
    if request.param == "built-in":
        monkeypatch.setattr(contents, "find_program", lambda root, name: None)
    else:
        monkeypatch.delattr(builtin.BuiltinSearch, "files")

    def run(pattern, flags=None, deny=(), **arguments):
        return server.call("Grep", {"pattern": pattern, **(flags or {}), **arguments}, deny=deny)

    return run


def lines(grep, pattern, flags=None, **arguments):
    return grep(pattern, flags, output_mode="content", **arguments)["matches"]


def test_the_three_kinds_of_result(grep, workspace):
    plant(workspace, {"b": "pin pin\nno\nPin\npin", "a/c": "a pin\n", "d": "no\n", "bin": "pin\0"})
    assert grep("pin") == {"files": ["a/c", "b"]}
    assert grep("pin", output_mode="count") == {"counts": {"a/c": 1, "b": 2}}
    assert lines(grep, "pin") == ["a/c:1:a pin", "b:1:pin pin", "b:4:pin"]
    assert lines(grep, "^pin$", {"-i": True, "-n": False}) == ["b:Pin", "b:pin"]
    assert lines(grep, "p.n", {"-o": True}, path="b") == ["b:1:pin", "b:1:pin", "b:4:pin"]
    assert grep("absent")["files"] == []


def test_context_comes_once_around_each_match(grep, workspace):
    plant(workspace, {"f": "1\nx\n3\nx\n5\n6\n7\nx\n"})
    around = ["f-1-1", "f:2:x", "f-3-3", "f:4:x", "f-5-5", "f-7-7", "f:8:x"]
    assert lines(grep, "x", {"-C": 1}) == lines(grep, "x", context=1) == around
    assert lines(grep, "3", {"-A": 2}) == ["f:3:3", "f-4-x", "f-5-5"]
    assert lines(grep, "3", {"-B": 9}) == ["f-1-1", "f-2-x", "f:3:3"]


def test_a_match_spans_lines_only_on_request(grep, workspace):
    plant(workspace, {"f": "start\nopen {\n  in\n}\nend\n"})
    assert grep(r"\{.*\}")["files"] == grep(r"\{\s+in")["files"] == []
    assert lines(grep, r"\{.*\}", multiline=True) == ["f:2:open {", "f:3:  in", "f:4:}"]


def test_files_and_names_as_people_save_them(grep, workspace):
    (workspace / "a: b\n-1").write_bytes(b"\xef\xbb\xbfkey\r\nkey\r\n")
    (workspace / os.fsdecode(b"caf\xe9")).write_bytes(b"caf\xe9 key\n")
    assert lines(grep, "^key$") == ["a: b\n-1:1:key", "a: b\n-1:2:key"]
    assert lines(grep, " key") == ["caf\ufffd:1:caf\ufffd key"]


def test_an_ignored_folder_is_searched_only_when_named(grep, workspace):
    plant(workspace, dict.fromkeys(["out/a", "logs/b", ".ci/x.yml"], "pin"))
    plant(workspace, {".gitignore": "out/\nlogs/*\n", "../.gitignore": "*"})
    assert grep("pin")["files"] == [".ci/x.yml"]
    plant(workspace, {".git/config": "pin"})
    assert grep("pin")["files"] == grep("pin", glob="**")["files"] == [".ci/x.yml"]
    assert grep("pin", path="out/")["files"] == grep("pin", path="out/a")["files"] == ["out/a"]
    assert grep("pin", path="logs")["files"] == ["logs/b"]


def test_ignore_files_work_with_a_bom_or_in_another_encoding(grep, workspace):
    plant(workspace, dict.fromkeys(["dist/in/a", "src/a.log", "src/b"], "pin"))
    (workspace / ".gitignore").write_bytes(b"\xef\xbb\xbfdist/\r\n")
    (workspace / "src/.gitignore").write_bytes(b"# caf\xe9\n*.log\n")
    assert grep("pin")["files"] == ["src/b"]


def test_a_subfolder_keeps_the_ignore_files_above_it(grep, workspace):
    names = ["a.log", "gen/b", "made/c", "keep.log", "in/gen/d"]
    plant(workspace, {f"[app]/src/{name}": "pin" for name in names})
    plant(workspace, {".gitignore": "*.log\n/*/src/gen\n", "[app]/.ignore": "src/made/\n!keep.log"})
    assert grep("pin", path="[app]/src")["files"] == ["[app]/src/in/gen/d", "[app]/src/keep.log"]


def test_glob_and_type_narrow_the_search(grep, workspace):
    plant(
        workspace, dict.fromkeys(["a.py", "b.ts", "src/c.py", "src/d.tsx", "e.zig", "x.py"], "pin")
    )
    plant(workspace, {".gitignore": "x.py"})
    assert grep("pin", glob="*.py")["files"] == ["a.py", "src/c.py"]
    assert grep("pin", glob="*.{ts,tsx}, *.zig")["files"] == ["b.ts", "e.zig", "src/d.tsx"]
    assert grep("pin", glob="!src")["files"] == ["a.py", "b.ts", "e.zig"]
    assert grep("pin", glob="src/*.py", path="src")["files"] == ["src/c.py"]
    assert grep("pin", glob="src/**", type="TypeScript")["files"] == ["src/d.tsx"]
    assert grep("pin", type="zig")["files"] == ["e.zig"]


def test_nothing_secret_denied_or_outside_is_searched(grep, workspace):
    plant(workspace, dict.fromkeys([".env", "deep/.env", "hr/pay", "../outside/x"], "T=plum7"))
    plant(workspace, {".env.example": "T="})
    for name, target in {"l1": ".env", "l2": "../outside", "l3": "../outside/x"}.items():
        (workspace / name).symlink_to(target)
    os.mkfifo(workspace / "pipe")
    for glob in ("", "*", ".env*"):
        assert lines(grep, "T=", glob=glob, deny=["Read(hr/**)"]) == [".env.example:1:T="]
    assert grep("plum", output_mode="count", deny=["Read(hr/**)"])["counts"] == {}
    assert "cannot leave" in grep("T=", glob="../**")["error"]
    assert "pipe" in grep("T=", path="pipe")["error"]


def test_a_match_in_a_huge_line_is_a_marked_excerpt(grep, workspace):
    plant(workspace, {"f": "é" * 500_000 + "pin" + "y" * 500_000})
    assert lines(grep, "pin") == [f"f:1:[cut] {'é' * 100}pin{'y' * 197} [cut]"]


def test_many_matches_are_capped_and_can_be_paged(grep, workspace):
    plant(workspace, {"f": "pin\n" * 5000})
    first = grep("pin", output_mode="content")
    assert len(first["matches"]) == 250
    assert "Capped" in first["note"] and "offset=250" in first["note"]
    assert lines(grep, "pin", offset=250, head_limit=2) == ["f:251:pin", "f:252:pin"]
    assert len(lines(grep, "pin", head_limit=0)) == pages.MAX_ENTRIES


def test_a_pattern_is_never_an_option(grep, workspace):
    plant(workspace, {"-x": "ls -v\n", "other": "no\n"})
    assert lines(grep, "-v") == lines(grep, "-v", path="-x") == ["-x:1:ls -v"]


def test_what_rg_does_not_take_goes_to_the_built_in_search(server, workspace):
    plant(workspace, {"f": "price: 12\n"})
    assert server.call("Grep", {"pattern": r"(?<=: )\d"}) == {"files": ["f"]}
    assert "not a valid regex" in server.call("Grep", {"pattern": "("})["error"]
    assert "repeats" in server.call("Grep", {"pattern": "((a{999}){999}){999}"})["error"]


def test_a_search_that_runs_out_of_time_does_not_claim_there_is_no_match(
    grep, workspace, monkeypatch
):
    plant(workspace, {"f": "pin"})
    monkeypatch.setattr(scope, "TIME_LIMIT_SECONDS", 0)
    assert "time limit" in grep("pin")["error"]


def test_a_runaway_pattern_is_stopped(server, workspace, monkeypatch):
    monkeypatch.setattr(scope, "TIME_LIMIT_SECONDS", 0.1)
    plant(workspace, {"f": "a" * 100 + "!"})
    assert "time limit" in server.call("Grep", {"pattern": r"(?=a)(a|aa)+\1$"})["error"]


def test_an_rg_inside_the_workspace_is_not_run(server, workspace, monkeypatch):
    plant(workspace, {"bin/rg": "#!/bin/sh\nexit 1\n", "f": "pin"})
    (workspace / "bin/rg").chmod(0o755)
    monkeypatch.setenv("PATH", str(workspace / "bin"), prepend=os.pathsep)
    assert server.call("Grep", {"pattern": "pin"}) == {"files": ["f"]}


def test_no_match_in_one_file_does_not_blame_files_that_are_left_out(server, put):
    put("a.txt", "plum")
    assert server.call("Grep", {"pattern": "pear", "path": "a.txt"})["note"] == "No match."
    assert "left out" in server.call("Grep", {"pattern": "pear"})["note"]
