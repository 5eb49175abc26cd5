import pytest

from sayso.undo import planning
from support.undoing import everything_in, paths, shell

APP = """
mkdir -p app/.git app/src app/node_modules/x; echo node_modules > .gitignore
echo KEY=made-up > app/.env; echo history > app/.git/packed; echo 1 > app/src/a
echo 2 > app/node_modules/x/y; echo 3 > b
"""


@pytest.mark.parametrize(
    "calls",
    [
        ["mv app service"],
        ["echo x > app/src/a", "mv app service", "rm service/src/a; touch service/new"],
        ["mv app one", "mkdir -p deep/er; mv one deep/er/two"],
        ["mv app/.env settings; mv app/node_modules modules"],
        ["mv app old; mkdir app; touch app/fresh"],
        ["mv app/* app/.env app/.git .; rmdir app"],
    ],
)
async def test_a_move_is_undone_with_all_that_it_took_along(session, workspace, calls):
    shell(workspace, APP)
    before = everything_in(workspace)
    for command in calls:
        await session.run(command, turn="t")
    after = everything_in(workspace)

    for restore, expected in ((session.undo, before), (session.redo, after)):
        report = restore()
        assert report["conflicts"] + report["uncovered"] == []
        assert everything_in(workspace) == expected


async def test_it_is_one_rename_and_the_users_new_file_goes_along(session, workspace):
    shell(workspace, APP)
    inode = (workspace / "app").stat().st_ino
    await session.run("mv app service")
    (workspace / "service/mine").touch()
    assert session.changes()["uncovered"] == []
    assert "service/.env: created (moved)" in session.diff()

    assert paths(session.undo()["restored"]) == ["app/", "service/"]
    assert (workspace / "app").stat().st_ino == inode
    assert (workspace / "app/mine").exists()


@pytest.mark.parametrize(
    ("move", "then"),
    [("mv b c", "echo mine > b"), ("mv app c", "mkdir app"), ("cp b c; rm b", "echo mine > b")],
)
async def test_what_was_moved_stays_if_its_old_name_is_taken(session, workspace, move, then):
    shell(workspace, APP)
    await session.run(move)
    shell(workspace, then)
    theirs = everything_in(workspace)

    reasons = {row["path"]: row["reason"] for row in session.undo()["conflicts"]}
    assert reasons["c"] in (planning.NAME_TAKEN, planning.LAST_COPY)
    assert everything_in(workspace) == theirs
