"""Random days of work, with kills and full disks, in which no content may be lost.

For a long run: UNDO_SEQUENCES=2000 pytest -n0 -m slow tests/undo/test_promise.py
"""

import os
import random
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import pytest

from sayso.filesystem.atomic import replace_bytes
from sayso.protocol.operations.changes import Redo, Undo
from sayso.undo import operations, tree
from support.undoing import Session, everything_in, git, restore_with_fault

SEQUENCES = int(os.environ.get("UNDO_SEQUENCES", 18))
NAMES = ("a", "b", "d", "d/a", "d/e", "d/e/a", "b/a", "data/a", "odd \n\udcff")
UNCOVERED = ("d/.env", "d/node_modules/a")
GIT_COMMANDS = (
    *(
        "add -A .",
        "add -A .; git commit -qm work",
        "stash -q",
        "stash pop -q",
        "reset -q --hard @~",
    ),
    *("switch -q main", "switch -qC side", "branch -qD side", "tag -f mark", "rebase main"),
)


class Day:
    """One seeded sequence. Each write has bytes of its own, so a content can be followed."""

    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)
        self.has_git = seed % 3 == 0
        self.written = self.turns = 0
        self.owed = set()  # the contents that must be there, or come back
        self.unprotected = set()  # those that lay where undo says that it covers nothing
        self.views = {}  # before and after each turn, by its id
        self.is_calm = True  # whether only whole turns have changed the folder
        (folder / ".gitignore").write_text("node_modules\n.env\n")
        for name in ("a", "b", "d/a", "d/e/a", *UNCOVERED[: seed % 4]):
            self.write(folder / name, None)
        if self.has_git:
            git(folder, "init -qb main --template=; git add .; git commit -qm first")
        self.session = Session(folder)
        self.note_contents()

    # What the agent and the user do to files

    def fresh_bytes(self):
        self.written += 1
        return f"<{self.written}{'.' * self.random.randrange(9)}>".encode()

    def write(self, path, other):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.fresh_bytes())

    def edit(self, path, other):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.is_dir():
            replace_bytes(path, self.fresh_bytes())

    def remove(self, path, other):
        (shutil.rmtree if path.is_dir() and not path.is_symlink() else os.remove)(path)

    def move(self, path, other):
        path.rename(other)

    def make_folder(self, path, other):
        path.mkdir(parents=True)

    def change_mode(self, path, other):
        path.chmod(0o700 | self.random.randrange(0o100))

    def link(self, path, other):
        path.symlink_to(os.path.relpath(other, os.path.realpath(path.parent)))

    def hard_link(self, path, other):
        if not other.is_symlink():  # a link to a link could lead out of the folder
            os.link(other, path)

    def ignore(self, path, other):
        with open(self.folder / ".gitignore", "a") as file:
            file.write(self.random.choice(["data\n", "a\n", "d/\n", "!a\n"]))

    def use_git(self, path, other):
        git(self.folder, self.random.choice(GIT_COMMANDS))

    def random_act(self):
        acts = [self.write, self.edit, self.remove, self.move] * 2 + [
            self.use_git
        ] * 5 * self.has_git
        acts += [self.make_folder, self.change_mode, self.link, self.hard_link, self.ignore]
        act = self.random.choice(acts)
        path, other = (self.folder / self.random.choice(NAMES) for _ in range(2))
        if not all(Path(os.path.realpath(p)).is_relative_to(self.folder) for p in (path, other)):
            return self.ignore, path, other  # a link that was moved leads outside
        return act, Path(os.path.realpath(path)) if act == self.edit else path, other

    # The steps of a day

    async def agent_turn(self):
        self.turns += 1
        before = self.view()
        for _ in range(self.random.randint(1, 4)):
            act, path, other = self.random_act()
            async with self.session.recording(str(self.turns), path if act == self.edit else None):
                with suppress(OSError):
                    act(path, other)
        self.views[str(self.turns)] = before, self.view()
        self.note_contents()

    async def user_acts(self):
        self.is_calm, before = False, self.contents()
        act, path, other = self.random_act()
        with suppress(OSError):
            act(path, other)
        self.owed -= before - self.contents()  # the user may destroy what they like
        self.note_contents()

    async def restart(self):
        await self.session.close()
        if self.random.random() < 0.3:
            self.folder = self.folder.rename(f"{self.folder}+")
        self.session = Session(self.folder)

    async def undo_or_redo(self):
        changed = self.session.changes(turn=self.preview(Undo)["turn"] or "none")["files"]
        requests = [Undo(), Undo(), Redo(), Undo(turns=(str(self.turns), str(self.turns - 1)))]
        requests += [Undo(paths=(self.random.choice(changed)["path"],))] if changed else []
        request = self.random.choice(requests)
        is_one_turn = request in (Undo(), Redo())
        self.is_calm &= is_one_turn
        before, contents = self.view(), self.contents()

        if not (report := await self.restore(request)):
            return
        assert not [name for name in self.view()[0] if ".sayso-" in name]
        if self.is_calm and report["turn"]:
            views = self.views[report["turn"]]
            start, end = views if isinstance(request, Redo) else views[::-1]
            self.is_calm = before == start and not report["uncovered"]
            assert not self.is_calm or (self.view(), report["conflicts"]) == (end, [])
        if gone := contents - self.contents():
            opposite = Undo if isinstance(request, Redo) else Redo
            back = self.ask(opposite(turns=tuple(report["turns"])))
            assert gone <= self.contents() | self.contents(back.get("copies"))
            self.ask(type(request)(turns=tuple(report["turns"])))

    async def restore(self, request):
        """Half of them meet a fault first. None if no report tells what was then done."""
        if self.random.random() < 0.5:
            await self.session.close()
            before, fault = self.view(), self.random.choice(["kill", "full"])
            at = int(self.random.expovariate(1 / (25 if fault == "kill" else 4)))
            was_cut_off = restore_with_fault(self.folder, request, fault, at)
            self.session = Session(self.folder)
            if not was_cut_off:
                return None
            then = self.random.choice(["retry", "retry", "look", "work"])
            if then == "look":
                self.session.changes()
                assert self.view() == before or not self.is_calm
            elif then == "work":
                self.unprotected |= self.contents() - self.owed  # half of a write is no content
                await self.user_acts()
                self.ask(request)
                return None
        return self.ask(request)

    async def play(self):
        steps = [self.agent_turn] * 4 + [self.undo_or_redo] * 4 + [self.restart]
        steps += [self.user_acts] * self.random.choice([0, 1, 3])
        for step in [self.agent_turn, *self.random.choices(steps, k=12)]:
            await step()
        found = self.contents()
        for request in (Redo(), Undo(), Redo()):
            while (report := self.ask(request))["turn"]:
                found |= self.contents() | self.contents(report.get("copies"))
        assert self.owed - self.unprotected <= found
        await self.session.close()

    # Looking

    def ask(self, request):
        return operations.restore(request, self.session.gate.workspace, self.session.caller())

    def preview(self, kind):
        return self.ask(kind(preview=True))

    def files(self, folder=None):
        found = everything_in(folder or self.folder)
        return {name: held for name, held in found.items() if not name.startswith(".git/")}

    def view(self):
        words = (
            "show-ref --head; cat .git/HEAD; git ls-files -s; git stash list; ls -d .git/rebase-*"
        )
        return self.files(), git(self.folder, words) if self.has_git else ""

    def contents(self, folder=None):
        files = self.files(folder).values()
        return {data for mode, data in files if stat.S_ISREG(int(mode, 8)) and data[:1] == b"<"}

    def note_contents(self):
        self.owed |= self.contents()
        for name, (_, data) in self.files().items():
            if name.endswith(".env") or "node_modules" in name:
                self.unprotected.add(data)


@pytest.mark.needs("git")
@pytest.mark.slow
@pytest.mark.parametrize("seed", range(SEQUENCES))
async def test_every_content_is_still_there_or_comes_back(workspace, monkeypatch, seed):
    monkeypatch.setattr(tree, "WATCH_FROM_FILES", 0 if seed % 2 else 1000)
    await Day(workspace, seed).play()
    shutil.rmtree(os.environ["SAYSO_HOME"])
