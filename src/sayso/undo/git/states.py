"""The state of a repository, as the values of the names that git keeps in `.git`."""

from collections.abc import Iterator
from typing import NamedTuple

from sayso.filesystem.git_places import operation_among

# A ref has an object id, HEAD its text, and a file the digest of its bytes. The index has that
# digest and its time, by which git knows which entries not to trust.
GitState = dict[str, str]

HEAD, INDEX, CONFIG = "HEAD", "index", "config"
STASH, STASH_LOG = "refs/stash", "logs/refs/stash"
COMMIT = "HEAD^{commit}"  # in a change: the commit that was checked out
# A merge, rebase, cherry-pick, revert or bisect in progress.
OPERATION_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer")
OPERATION_FILES = (
    *("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG"),
    *("CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD"),
    *("BISECT_START", "BISECT_LOG", "BISECT_TERMS", "BISECT_NAMES", "BISECT_EXPECTED_REV"),
)


class GitChange(NamedTuple):
    """The names that differ in one repository, beside what was checked out on each side."""

    repository: str  # the path of its `.git`
    before: GitState
    after: GitState

    @classmethod
    def between(cls, repository: str, before: GitState, after: GitState) -> "GitChange":
        def relevant(state: GitState, other: GitState) -> GitState:
            differing = {name: value for name, value in state.items() if other.get(name) != value}
            return differing | checkout_of(state)

        return cls(repository, relevant(before, after), relevant(after, before))

    @property
    def names(self) -> list[str]:
        names = (self.before.keys() | self.after.keys()) - {COMMIT}
        return sorted(name for name in names if self.before.get(name) != self.after.get(name))

    def reversed(self) -> "GitChange":
        return GitChange(self.repository, self.after, self.before)

    def digests(self) -> Iterator[str]:
        yield from digests_in(self.before)
        yield from digests_in(self.after)

    def described(self) -> list[str]:
        """For a person: "branch main", "the index"."""
        operation = operation_among(lambda name: name in self.before or name in self.after)
        described = (_describe(name, operation or "operation") for name in self.names)
        return [f"{what}{self._where}" for what in dict.fromkeys(described)]

    def commits(self) -> Iterator[tuple[str, str, str]]:
        """Each branch or detached HEAD that moved, for a person, with its old and new commit."""
        for name in self.names:
            if name.startswith("refs/heads/") or (name == HEAD and not branch_of(self.after)):
                key = COMMIT if name == HEAD else name
                what = _describe(name, "") + self._where
                yield what, self.before.get(key, ""), self.after.get(key, "")

    @property
    def _where(self) -> str:
        folder = self.repository.removesuffix(".git").rstrip("/")
        return f" in {folder}" if folder.strip("./") else ""


def is_ref(name: str) -> bool:
    return name.startswith("refs/")


def is_operation(name: str) -> bool:
    return name in OPERATION_FILES or name.partition("/")[0] in OPERATION_FOLDERS


def branch_of(state: GitState) -> str:
    """The ref that is checked out. Empty if HEAD is detached."""
    head = state.get(HEAD, "")
    return head.removeprefix("ref: ") if head.startswith("ref: ") else ""


def checkout_of(state: GitState) -> GitState:
    """What is checked out, and the operation in progress."""
    head, branch = state.get(HEAD, ""), branch_of(state)
    commit = state.get(COMMIT, state.get(branch, "") if branch else head)
    operation = {name: value for name, value in state.items() if is_operation(name)}
    return {HEAD: head, COMMIT: commit} | operation


def digests_in(state: GitState) -> Iterator[str]:
    for name, value in state.items():
        if not is_ref(name) and name not in (HEAD, COMMIT):
            yield value.partition(" ")[0]


def _describe(name: str, operation: str) -> str:
    if name in (STASH, STASH_LOG):
        return "the stash"
    if is_operation(name):
        return f"the state of the {operation}"
    for prefix, kind in (("refs/heads/", "branch "), ("refs/tags/", "tag ")):
        if name.startswith(prefix):
            return kind + name.removeprefix(prefix)
    return {INDEX: "the index", CONFIG: "the configuration"}.get(name, name)
