import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.filesystem.atomic import replace_bytes
from sayso.undo import tree
from support.undoing import Session, everything_in


def write(path, other, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def edit(path, other, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_dir():
        replace_bytes(path, data)


def remove(path, other, data):
    (shutil.rmtree if path.is_dir() and not path.is_symlink() else os.remove)(path)


def move(path, other, data):
    path.rename(other)


def make_folder(path, other, data):
    path.mkdir(parents=True)


def change_mode(path, other, data):
    path.chmod(0o700 | sum(data) & 0o77)


def link(path, other, data):
    path.symlink_to(other)


def hard_link(path, other, data):
    os.link(other, path, follow_symlinks=False)


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/a", "b/a", "odd \n\udcff"])
ACTS = st.sampled_from([write, edit, remove, move, make_folder, change_mode, link, hard_link])
CALLS = st.lists(st.tuples(ACTS, NAMES, NAMES, st.binary(max_size=3)), min_size=1, max_size=5)


async def play(folder, turns):
    for name in ("a", "b", "d/a", "d/e/a"):
        write(folder / name, None, name.encode())
    session, seen = Session(folder), [everything_in(folder)]
    for turn, calls in enumerate(turns):
        for act, name, other, data in calls:
            path = Path(os.path.realpath(folder / name)) if act is edit else folder / name
            # An edit is recorded by its own name alone, so one with several is run as a command.
            names_file = act is edit and not (path.is_file() and path.stat().st_nlink > 1)
            async with session.recording(str(turn), path if names_file else None):
                with suppress(OSError):
                    act(path, folder / other, data)
        if everything_in(folder) != seen[-1]:
            seen.append(everything_in(folder))
    await session.close()

    restarted = Session(folder)
    for step, expected in [(restarted.undo, seen[-2::-1]), (restarted.redo, seen[1:])]:
        for state in expected:
            report = step()
            assert (everything_in(folder), report["conflicts"]) == (state, [])
        assert step() == {"turn": None}
    await restarted.close()


@settings(max_examples=30)
@given(st.lists(CALLS, min_size=1, max_size=4), st.booleans())
def test_undo_and_redo_give_back_every_byte_and_mode(turns, watched):
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(tree, "WATCH_FROM_FILES", 0 if watched else 1000),
    ):
        asyncio.run(play(Path(folder).resolve(), turns))
