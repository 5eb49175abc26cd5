"""Works out which files of the work tree a git command would change, before it runs.

Git that meets a read-only file goes on without it, and leaves HEAD moved and files behind.
"""

from collections.abc import Awaitable, Callable

from sayso.policy.bash.words import Words, has_option, operands

# Gives the names or lines that a reading git command prints. Empty if it fails.
Query = Callable[..., Awaitable[list[str]]]

MAX_REVISIONS = 20
PICKS = ("cherry-pick", "revert")
DIFF = ("diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules")
LOG = ("log", "--format=", "-m", *DIFF[1:])
UNTRACKED = ("ls-files", "-z", "--full-name", "--others", "--exclude-standard")


async def changed_files(action: Words, query: Query) -> list[str]:
    """From the top of the repository. It errs towards too many."""
    name = action[0]
    if name in ("rm", "mv"):
        named = () if "--cached" in action else operands(action)
        return await query("ls-files", "-z", "--full-name", "--", *named) if named else []
    if name == "stash":
        return await _of_stash(action, query)
    if name == "reset" and not has_option(action, "", "--hard", "--merge", "--keep"):
        return []
    if name == "restore" and "--staged" in action and not has_option(action, "W", "--worktree"):
        return []
    if name not in ("checkout", "switch", "restore", "reset", "merge", "rebase", *PICKS):
        return []

    revisions, paths = await _revisions_and_paths(action, query)
    if name in PICKS:
        return await query(*LOG, "--no-walk", *revisions, "--") if revisions else []
    found: list[str] = []
    if name in ("merge", "rebase"):
        is_under_way = has_option(action, "", "--continue", "--abort", "--skip", "--quit")
        for revision in revisions or ([] if is_under_way else ["@{upstream}"]):
            found += await query(*DIFF, f"HEAD...{revision}", "--")
            found += await query(*LOG, f"{revision}..HEAD", "--") if name == "rebase" else []
        return found + (await query(*LOG, "HEAD", "--") if "--root" in action else [])

    makes_branch = name == "switch" or has_option(action, "bBt", "--orphan", "--track")
    paths = [] if makes_branch or name == "reset" else paths
    for revision in revisions:
        found += await query(*DIFF, "HEAD", revision, "--", *paths)
    if paths or name == "reset" or has_option(action, "f", "--force", "--discard-changes"):
        found += await query(*DIFF, "HEAD", "--", *paths)  # what is not committed is overwritten
    return found


async def _of_stash(action: Words, query: Query) -> list[str]:
    verb, *rest = operands(action) or ["push"]
    if verb in ("pop", "apply", "branch"):
        stashes = [word for word in rest if word.isdigit() or word.startswith("stash")]
        return await query("stash", "show", "--include-untracked", *DIFF[1:], *stashes)
    if verb in ("drop", "clear", "create", "store"):
        return []
    paths = action[action.index("--") + 1 :] if "--" in action else (":/",)
    found = await query(*DIFF, "HEAD", "--", *paths)
    if has_option(action, "a", "--all"):
        return found + await query(*UNTRACKED[:-1], "--", *paths)
    if has_option(action, "u", "--include-untracked"):
        return found + await query(*UNTRACKED, "--", *paths)
    return found


async def _revisions_and_paths(action: Words, query: Query) -> tuple[list[str], list[str]]:
    end = action.index("--") if "--" in action else len(action)
    revisions, paths = [], list(action[end + 1 :])
    for count, word in enumerate(action[1:end]):
        name = word.partition("=")[2] if word.startswith("--") else word
        name = "@{-1}" if name == "-" else name
        if not name or name.startswith("-"):
            continue
        found = await _as_revisions(name, query) if count < MAX_REVISIONS else []
        revisions += found
        paths += [] if found or word.startswith("--") else [name]
    return revisions, paths


async def _as_revisions(name: str, query: Query) -> list[str]:
    if ".." in name and not name.startswith(".."):
        return [name]
    if await query("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}"):
        return [name]
    # `git checkout topic` also finds origin/topic.
    return await query("for-each-ref", "--format=%(refname)%00", f"refs/remotes/*/{name}")
