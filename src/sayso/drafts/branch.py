"""Makes a branch of a draft: its commits, and one more for what it left uncommitted."""

import os
import re
import stat
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from sayso.drafts.changes import DraftChanges
from sayso.drafts.merge import is_text
from sayso.filesystem.git import Git, GitError
from sayso.filesystem.git_places import history_folders
from sayso.filesystem.merging import merge_texts
from sayso.filesystem.text import decoded, encoded
from sayso.undo.states import Change
from sayso.workspace.workspace import Workspace

NO_IDENTITY = {"NAME": "sayso", "EMAIL": "sayso@localhost"}


class DraftHistory:
    """The repository as a draft sees it, read with no mount."""

    def __init__(self, workspace: Workspace, draft: DraftChanges) -> None:
        self._draft, self._view = draft, draft.view
        folders = [workspace.shown(folder) for folder in history_folders(workspace.root)]
        self._folders = [".git"] if self._view.layout.copy else folders

    @property
    def head(self) -> str:
        """The commit that it has checked out. Empty if it has none."""
        text = self._head_as_written()
        return text if re.fullmatch("[0-9a-f]{40,64}", text) else ""

    def _head_as_written(self) -> str:
        if not self._folders:
            return ""
        shared, own = self._folders[0], self._folders[-1]
        head = self._read(f"{own}/HEAD").strip()
        if not head.startswith("ref: "):
            return head
        name = head.removeprefix("ref: ")
        packed = (line.partition(" ") for line in self._read(f"{shared}/packed-refs").splitlines())
        in_pack = next((commit for commit, _, ref in packed if ref == name), "")
        return self._read(f"{shared}/{name}").strip() or in_pack

    def has_own_commits(self) -> bool:
        with suppress(GitError):
            return bool(self.head) and not self._is_known(Git(self._draft.root))
        return False

    def send_commits(self, git: Git) -> None:
        """Copy what the real repository lacks. Git checks each object as it arrives."""
        if not self.head or self._is_known(git):
            return
        known = "".join(f"^{commit}\n" for commit in git.text("rev-parse", "--all").split())
        reader = Git(git.top)
        objects = self._view.own_path(f"{self._folders[0]}/objects")
        reader.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{objects}"'
        wanted = f"{self.head}\n{known}".encode()
        pack = reader.run("pack-objects", "--revs", "--stdout", "-q", given=wanted)
        git.run("unpack-objects", "--strict", "-q", given=pack)

    def _is_known(self, git: Git) -> bool:
        return bool(git.text_or_nothing("rev-parse", "--verify", f"{self.head}^{{commit}}"))

    def _read(self, path: str) -> str:
        found = self._view.find(path)
        return Path(found).read_text(errors="replace") if found and os.path.isfile(found) else ""


def make_branch(
    workspace: Workspace, draft: DraftChanges, changes: Sequence[Change], name: str, message: str
) -> list[str]:
    """Give the paths that no branch can hold: those outside the repository, or ignored by it."""
    git, history = Git(workspace.root), DraftHistory(workspace, draft)
    if name.startswith("-") or not git.text_or_nothing("check-ref-format", "--branch", name):
        raise GitError(f"{name!r:.100} cannot be the name of a branch.")
    if git.text_or_nothing("rev-parse", "--verify", f"refs/heads/{name}"):
        raise GitError(f"There is a branch {name} already. Choose another name.")
    history.send_commits(git)
    parent = history.head or git.text_or_nothing("rev-parse", "--verify", "HEAD")
    inside = {
        str((workspace.root / change.path).relative_to(git.top)): change
        for change in changes
        if (workspace.root / change.path).is_relative_to(git.top)
    }
    with tempfile.TemporaryDirectory() as scratch:
        git.variables["GIT_INDEX_FILE"] = f"{scratch}/index"
        git.run("read-tree", parent or "--empty")
        for path in _ignored(git, list(inside)):
            del inside[path]
        lines = [_index_line(git, draft, path, change) for path, change in inside.items()]
        git.run("update-index", "-z", "--index-info", given=b"".join(sorted(lines)))
        tree = git.text("write-tree")
    commit = parent
    if not parent or tree != git.text("rev-parse", f"{parent}^{{tree}}"):
        commit = _commit(git, tree, parent, message)
    git.run("update-ref", "-m", f"draft {draft.draft.name}", f"refs/heads/{name}", commit, "")
    return sorted({change.path for change in changes} - {c.path for c in inside.values()})


def _ignored(git: Git, paths: list[str]) -> list[str]:
    with suppress(GitError):  # it also fails when none is
        listed = b"\0".join(map(os.fsencode, paths))
        return git.text("check-ignore", "-z", "--stdin", given=listed).split("\0")[:-1]
    return []


def _index_line(git: Git, draft: DraftChanges, path: str, change: Change) -> bytes:
    """A removal starts with 0, and so sorts first."""
    after, data = change.after, draft.bytes_of(change.after)
    if not after or after.is_folder:
        nothing = git.text("hash-object", "--stdin")
        return os.fsencode(f"0 {nothing}\t{path}\0")
    if is_text(draft, change.before) and is_text(draft, after):
        with suppress(GitError):  # what the user has not committed stays out, where it can
            committed = git.run("cat-file", "--filters", f":0:{path}")
            merged = merge_texts(*map(decoded, (draft.bytes_of(change.before), committed, data)))
            data = data if merged.has_conflict else encoded(merged.text)
    if stat.S_ISLNK(after.mode):
        mode, conversion = "120000", "--no-filters"
    else:
        mode, conversion = "100755" if after.mode & stat.S_IXUSR else "100644", f"--path={path}"
    blob = git.text("hash-object", "-w", "--stdin", conversion, given=data)
    return os.fsencode(f"{mode} {blob}\t{path}\0")


def _commit(git: Git, tree: str, parent: str, message: str) -> str:
    for role in ("AUTHOR", "COMMITTER"):
        if not git.text_or_nothing("var", f"GIT_{role}_IDENT"):
            git.variables |= {f"GIT_{role}_{part}": text for part, text in NO_IDENTITY.items()}
    parents = ("-p", parent) if parent else ()
    return git.text("commit-tree", "--no-gpg-sign", *parents, tree, given=encoded(f"{message}\n"))
