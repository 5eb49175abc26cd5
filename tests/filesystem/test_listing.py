import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sayso.filesystem.listing import walk
from support.trees import plant


def listed(folder):
    return sorted(name for name, _ in walk(folder))


def test_ignore_files_count_at_any_depth(workspace):
    files = [
        "a.log",
        "out/x",
        "private",
        "src/b.log",
        "src/keep.log",
        "src/gen/y",
        "gen/z",
        ".ci/r",
    ]
    plant(workspace, dict.fromkeys(files, ""))
    plant(workspace, {".gitignore": "\ufeff*.log \r\nout/\r\n", ".git/info/exclude": "private"})
    plant(workspace, {"src/.ignore": "!keep.log\n/gen\n"})
    assert listed(workspace) == [".ci/r", ".gitignore", "gen/z", "src/.ignore", "src/keep.log"]


def test_links_are_not_followed_and_pipes_not_opened(workspace):
    (workspace / "loop").symlink_to(".")
    (workspace / "empty").mkdir()
    os.mkfifo(workspace / ".gitignore")
    assert listed(workspace) == ["loop"]


def test_a_folder_inherits_from_its_repository_unless_that_ignores_it(workspace):
    plant(workspace, {".gitignore": "*.log\ntmp", "app/a.log": "", "tmp/b.log": ""})
    assert listed(workspace / "app") == ["a.log"]
    (workspace / ".git").mkdir()
    assert listed(workspace / "app") == []
    assert listed(workspace / "tmp") == ["b.log"]


def test_a_pattern_of_many_stars_does_not_hang(workspace):
    deep = "a/" * 40 + "a" * 200
    plant(workspace, {".gitignore": "*a" * 30 + "*b\n" + "**/a/" * 20 + "b", deep: ""})
    assert listed(workspace) == [".gitignore", deep]


NAMES = ["a", "b", "ab", "*", "**", "?", "a*", "*b", "[a-b]", "[!a]", "[[:alpha:]]b", r"\a", "["]
LINES = st.builds(
    lambda sign, start, names, end: sign + start + "/".join(names) + end,
    st.sampled_from(["", "", "!", "#"]),
    st.sampled_from(["", "/"]),
    st.lists(st.sampled_from(NAMES), min_size=1, max_size=3),
    st.sampled_from(["", "/", " "]),
)
IGNORE_FILES = st.lists(LINES, max_size=4).map("\n".join)


@pytest.mark.needs("git")
@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(IGNORE_FILES, IGNORE_FILES)
def test_the_walk_agrees_with_git(workspace, outer, inner):
    git = ["git", "-C", workspace, "-c", "core.excludesFile="]
    if not (workspace / ".git").exists():
        subprocess.run([*git, "init", "-q"], check=True)
        plant(
            workspace, dict.fromkeys(["ab", "a/ab", "a/a/b", "a/b/a", "a/b/b/ab", "b/a", "b/c"], "")
        )
    plant(workspace, {".gitignore": outer, "a/.gitignore": inner})
    by_git = subprocess.check_output([*git, "ls-files", "-o", "--exclude-standard"], text=True)
    assert listed(workspace) == sorted(by_git.split())
