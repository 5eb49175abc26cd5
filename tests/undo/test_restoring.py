import os
from pathlib import Path

import pytest

from sayso.protocol import UsageError
from sayso.undo import states, transaction
from support.undoing import everything_in, paths, shell

PROJECT = """
mkdir -p src/deep empty; echo one > a; echo two > b; echo three > d; echo four > src/deep/e
ln -s a link; chmod 750 src; echo shared > h1; ln h1 src/h2
"""


@pytest.mark.parametrize(
    "command",
    [
        "rm a; mv b c; chmod +x d",
        "rm -r ./*",
        "mv src lib; mkdir -p new/empty",
        "rm a; mkdir a; echo x > a/f; rm -r src; echo x > src",
        "mv src lib; ln -s lib src; ln -sf b link",
        "chmod 555 src/deep; chmod 400 a; mkdir fixed; echo x > fixed/f; chmod 555 fixed",
        "echo more >> h1; chmod 444 h1",
        "ln -f a b",
        "mv h1 b",
        "printf x > \"$(printf 'new\\nline \\377')\"; printf y > ./-rf; mv a ' é*'",
    ],
)
async def test_a_command_is_undone_and_redone_exactly(session, workspace, either_way, command):
    shell(workspace, PROJECT)
    before = everything_in(workspace)
    await session.run(command)
    after = everything_in(workspace)

    assert session.undo()["conflicts"] == []
    assert everything_in(workspace) == before
    assert session.redo()["conflicts"] == []
    assert everything_in(workspace) == after != before


async def test_turns_are_undone_one_at_a_time_and_redone_in_order(session, workspace):
    await session.write("a", "1", turn="first")
    await session.run("printf 2 > a", turn="first")
    await session.run("printf 3 > a", turn="second")
    await session.run("true", turn="changes nothing")

    assert session.undo()["turn"] == "second"
    assert (workspace / "a").read_text() == "2"
    assert session.undo()["turn"] == "first"
    assert everything_in(workspace) == {}
    assert session.undo() == {"turn": None}
    assert [session.redo()["turn"] for _ in range(3)] == ["first", "second", None]
    assert (workspace / "a").read_text() == "3"


async def test_a_call_with_no_turn_is_a_turn_of_its_own(session, workspace):
    await session.write("a", "1")
    await session.write("b", "2")
    session.undo()
    assert os.listdir(workspace) == ["a"]


async def test_the_users_edit_of_another_file_stays(session, workspace, either_way):
    shell(workspace, "echo old > a; echo old > b; echo old > c")
    await session.run("echo agent > a", turn="t")
    shell(workspace, "echo you > b")
    await session.run("echo agent > new", turn="t")
    shell(workspace, "echo you > c")

    assert paths(session.undo()["restored"]) == ["a", "new"]
    assert [(workspace / name).read_text() for name in "abc"] == ["old\n", "you\n", "you\n"]


@pytest.mark.parametrize("edit", ["echo mine > a", "rm a", "chmod +x a", "rm a; mkdir a"])
async def test_the_users_edit_of_the_same_file_is_kept_and_named(session, workspace, edit):
    shell(workspace, "echo old > a")
    await session.write("a", "agent")
    shell(workspace, edit)
    theirs = everything_in(workspace)

    assert paths(session.undo()["conflicts"]) == ["a"]
    assert everything_in(workspace) == theirs


async def test_the_users_edit_between_two_calls_of_a_turn_is_kept(session, workspace):
    shell(workspace, "echo old > a")
    await session.run("echo first >> a", turn="t")
    shell(workspace, "echo mine >> a")
    await session.run("echo second >> a", turn="t")

    assert paths(session.undo()["conflicts"]) == ["a"]
    assert (workspace / "a").read_text() == "old\nfirst\nmine\n"
    assert session.redo()["conflicts"] == []
    assert (workspace / "a").read_text() == "old\nfirst\nmine\nsecond\n"


async def test_redo_keeps_what_the_user_wrote_after_the_undo(session, workspace):
    await session.write("a", "agent")
    session.undo()
    (workspace / "a").write_text("mine")

    assert paths(session.redo()["conflicts"]) == ["a"]
    assert (workspace / "a").read_text() == "mine"


async def test_a_new_folder_stays_if_the_user_has_put_a_file_in_it(session, workspace):
    await session.write("new/deeper/a", "agent")
    (workspace / "new/mine").write_text("mine")

    assert paths(session.undo()["conflicts"]) == ["new"]
    assert list(everything_in(workspace)) == ["new", "new/mine"]


@pytest.mark.parametrize("command", ["echo agent > src/a", "rm src/a", "echo agent > src/new"])
async def test_undo_never_goes_through_a_link(session, workspace, tmp_path, command):
    shell(workspace, "mkdir src; echo old > src/a")
    await session.run(command)
    shell(workspace, "mv src ../elsewhere; ln -s ../elsewhere src")
    elsewhere = everything_in(tmp_path / "elsewhere")

    assert session.undo()["restored"] == []
    assert everything_in(tmp_path / "elsewhere") == elsewhere


def test_a_written_file_is_covered_when_ignored_or_outside(server, workspace, tmp_path):
    shell(workspace, "echo build > .gitignore; mkdir build; echo old > build/a")
    before = everything_in(tmp_path)
    for path in ("build/a", f"{tmp_path}/outside/b"):
        arguments = {"file_path": path, "content": "agent"}
        server.call("Write", arguments, turn="t", allow=[f"Edit(/{tmp_path}/outside/**)"])

    assert paths(server.ask("undo")["restored"]) == [f"{tmp_path}/outside/b", "build/a"]
    assert everything_in(tmp_path) == before


@pytest.mark.needs("git")
@pytest.mark.parametrize("added", [["lib"], ["lib/src", "."]])
async def test_an_added_folder_is_covered(open_session, workspace, either_way, added):
    session, around = open_session(), workspace.parent
    shell(around, "mkdir -p lib/src; echo 1 | tee lib/src/a > project/b; git init -q lib")
    await session.run("true")
    session.gate.workspace.added += [(around / name).resolve() for name in added]
    await session.run("cd ../lib; git add .; rm src/a; mv ../project/b src/")

    restarted = open_session()
    assert restarted.undo()["git"] == [f"the index in {around}/lib"]
    assert (os.listdir(around / "lib/src"), os.listdir(workspace)) == (["a"], ["b"])
    await restarted.run("touch ../lib/src/not-covered")
    assert restarted.undo() == {"turn": None}


async def test_a_change_of_case_is_undone_on_a_disk_that_ignores_case(
    session, workspace, monkeypatch
):
    def look_in_any_case(path, *rest):
        return states.look_at(path, *rest) or states.look_at(str(workspace / "A"), *rest)

    shell(workspace, "echo old > a")
    before = everything_in(workspace)
    await session.run("mv a A")
    monkeypatch.setattr(transaction, "look_at", look_in_any_case)

    assert session.undo()["conflicts"] == []
    assert everything_in(workspace) == before


async def test_hard_links_stay_linked(session, workspace):
    shell(workspace, "echo old > a; ln a b")
    await session.write("a", "agent")
    session.undo()
    assert (workspace / "b").read_text() == "old\n"
    assert (workspace / "a").samefile(workspace / "b")


@pytest.mark.parametrize("removed", "ab")
async def test_both_names_of_a_written_file_come_back(session, workspace, removed):
    shell(workspace, "echo old > a; ln a b")
    before = everything_in(workspace)
    await session.write("a", "agent", turn="t")
    await session.run(f"rm {removed}", turn="t")
    session.undo()
    assert everything_in(workspace) == before


async def test_the_version_that_a_conflict_keeps_out_is_put_within_reach(session, workspace):
    shell(workspace, "mkdir src; echo old > src/a")
    await session.run("echo agent > src/a")
    (workspace / "src/a").write_text("mine")
    assert Path(session.undo()["copies"], "src/a").read_text() == "old\n"


@pytest.mark.parametrize(
    ("command", "named", "left"),
    [
        ("echo x | tee a > b", "a", ["b"]),
        ("echo x | tee src/deep/e src/new > b", "./src/", ["b"]),
        ("rm -r src", "src/deep/e", ["src/h2"]),
        ("mkdir -p new/er; touch new/er/f c", "new/er/f", ["c"]),
        ("mkdir new; touch new/f new/g", "new/f", ["new/g"]),
        ("mv src lib; rm link", "lib", ["link"]),
        ("rm -r src; ln -s empty src", "src/deep/e", ["src/h2"]),
        ("mv a c; rm b", "a", ["b"]),
        ("ln -sf b link; rm a", "link", ["a"]),
    ],
)
async def test_part_of_a_turn_is_undone(session, workspace, command, named, left):
    shell(workspace, PROJECT)
    before = everything_in(workspace)
    await session.run(command)
    after = everything_in(workspace)

    assert session.undo(named)["conflicts"] == []
    assert paths(session.changes()["files"]) == left
    session.redo()
    assert everything_in(workspace) == after
    session.undo(named)
    assert paths(session.undo()["restored"]) == left
    assert everything_in(workspace) == before
    session.redo(), session.redo()
    assert everything_in(workspace) == after
    session.undo()
    assert everything_in(workspace) == before


async def test_a_path_that_the_turn_did_not_change_is_refused(session, workspace):
    await session.run("touch a")
    with pytest.raises(UsageError, match="did not change typo"):
        session.undo("a", "typo")
    assert os.listdir(workspace) == ["a"]


@pytest.mark.needs("git")
async def test_the_index_the_stash_and_head_are_untouched(session, workspace):
    git = "git -c user.name=test -c user.email=test@example.com"
    shell(workspace, f"git init -q; echo 1 > a; git add a; {git} commit -qm one")
    shell(workspace, f"echo 2 > a; {git} stash -q; echo 3 > a; git add a")
    before = everything_in(workspace)
    await session.run("echo 4 > a; echo 5 > b")

    session.undo()
    assert everything_in(workspace) == before
