import os

import pytest

from support.trees import plant


def glob(server, pattern, path="", **options):
    return server.call("Glob", {"pattern": pattern, "path": path}, **options)


def found(server, pattern, path="", **options):
    return sorted(glob(server, pattern, path, **options)["files"])


def test_ignored_files_are_left_out_with_or_without_git(server, workspace):
    plant(workspace, {".gitignore": "out/", "out/a.js": "", ".ci/x.yml": ""})
    assert found(server, "**/*") == [".ci/x.yml", ".gitignore"]
    plant(workspace, {".git/HEAD": ""})
    assert found(server, "**/*") == [".ci/x.yml", ".gitignore"]
    assert "ignored" in glob(server, "out/*")["note"]
    assert found(server, "*", "out") == ["out/a.js"]


def test_patterns_mean_what_they_do_in_a_shell(server, workspace):
    plant(workspace, dict.fromkeys(["a.py", "src/b.py", "src/c.ts", "src/in/d.py", "[id].md"], ""))
    expected = {
        "*.py": ["a.py"],
        "./src/*.{py,ts}": ["src/b.py", "src/c.ts"],
        "**/[ad].py": ["a.py", "src/in/d.py"],
        "*/*/?.py": ["src/in/d.py"],
        "src/": ["src/b.py", "src/c.ts", "src/in/d.py"],
        f"{workspace}/src/**/*.py": ["src/b.py", "src/in/d.py"],
        r"\[id\].md": ["[id].md"],
        "[z-a(": [],
        "a/" * 2000: [],
    }
    assert {pattern: found(server, pattern) for pattern in expected} == expected


def test_a_deep_pattern_is_followed_to_its_end(server, workspace):
    plant(workspace, {"a/b/c/d/e/f/g.py": "", "a/b/c/d/e/x/g.py": ""})
    assert found(server, "a/b/*/d/e/f/*.py") == ["a/b/c/d/e/f/g.py"]


def test_a_name_that_is_not_at_the_top_is_looked_for_below(server, workspace):
    plant(workspace, {"src/c.ts": ""})
    assert found(server, "*.ts") == ["src/c.ts"]


def test_the_newest_come_first_and_the_cap_is_stated(server, workspace):
    for number in range(300):
        (workspace / str(number)).touch()
        os.utime(workspace / str(number), (number, number))
    result = glob(server, "*")
    assert result["files"] == [str(number) for number in range(299, 49, -1)]
    assert "250 of 300" in result["note"]


def test_nothing_secret_denied_or_outside_is_listed(server, workspace):
    plant(workspace, {".env": "", "hr/pay": "", "ok": "", "../outside/x": ""})
    links = {"to-env": ".env", "to-folder": "../outside", "to-file": "../outside/x", "to-ok": "ok"}
    for name, target in links.items():
        (workspace / name).symlink_to(target)
    assert found(server, "**", deny=["Read(hr/**)"]) == ["ok", "to-ok"]
    assert found(server, "to-folder/*") == []
    for pattern in ("../*/x", f"{workspace.parent}/outside/*", "{ok,../outside/x}"):
        assert "cannot leave" in glob(server, pattern)["error"]


def test_bad_requests_get_clear_errors(server, workspace):
    plant(workspace, {"file": ""})
    assert "does not exist" in glob(server, "*", "missing")["error"]
    assert "not a folder" in glob(server, "*", "file")["error"]
    assert "alternatives" in glob(server, "{a,b}" * 40)["error"]


@pytest.mark.needs("bwrap")
def test_a_whole_pattern_may_name_the_conversations_tmp(server):
    for name in ("/tmp/out/a.log", "/tmp/out/b.txt"):
        server.call("Write", {"file_path": name, "content": ""})
    assert found(server, "/tmp/out/*.log") == found(server, "/tmp/**/a.*") == ["/tmp/out/a.log"]
    assert glob(server, "/tmp/out/*", conversation="another").get("files", []) == []
