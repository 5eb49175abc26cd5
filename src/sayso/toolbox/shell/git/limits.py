"""What the broker refuses to run, before anything is done."""

import asyncio
import os
import re
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE

from sayso.policy.bash.local_git import EDITOR_VARIABLES, NO_EDITORS
from sayso.policy.bash.words import Words
from sayso.sandbox.layout import CONFIGURATION, Layout
from sayso.sandbox.repositories import Repositories, Repository
from sayso.sandbox.request import SandboxedCommand
from sayso.toolbox.shell.git.changes import changed_files
from sayso.toolbox.shell.git.shim_link import ShimCall
from sayso.workspace.call import ToolError
from sayso.workspace.workspace import Workspace

INDEX_NAME = re.compile(r"(next-)?index[\w.-]*")
WAY_OUT = "To ask the user to let it run outside the sandbox, set outside_sandbox."


def against_nested_filters(workspace: Workspace, repository: Repository) -> Iterator[str]:
    """Git looks into a nested repository with its settings, which a command may write."""
    own = repository.settings()
    for nested in workspace.part(Repositories).inside(repository):
        for key, value in nested.settings().items():
            if key.startswith("filter.") and own.get(key) != value:
                if "=" in key:
                    raise ToolError(f"Nothing was done: {nested.top} has a filter. {WAY_OUT}")
                yield f"{key}={own.get(key, '')}"


def check_call(
    own_variables: dict[str, str],
    call: ShimCall,
    action: Words,
    folder: Path,
    repository: Repository,
) -> None:
    """Refuse a call that would have git start a program, or write a file of its choice."""

    def is_in_git(path: Path) -> bool:
        return any(map(Path(os.path.realpath(path)).is_relative_to, repository.folders))

    for name in EDITOR_VARIABLES:
        if call.variables.get(name) not in (own_variables.get(name), *NO_EDITORS):
            raise ToolError(f"Nothing was done: {name} would run with .git writable. {WAY_OUT}")
    index = repository.top / call.variables.get("GIT_INDEX_FILE", repository.own / "index")
    is_index = INDEX_NAME.fullmatch(index.name) and index.resolve().parent == repository.own
    moved = (folder / word for word in action[1:] if action[0] == "mv")
    if (is_in_git(index) and not is_index) or any(map(is_in_git, moved)):
        raise ToolError(f"Nothing was done: it names a file in .git. {WAY_OUT}")


async def check_is_whole(
    workspace: Workspace,
    action: Words,
    git: list[str],
    sandboxed: SandboxedCommand,
    repository: Repository,
) -> None:
    """Refuse a call that git could do only a part of."""

    async def query(*words: str) -> list[str]:
        process = await asyncio.create_subprocess_exec(
            *sandboxed.wrapper, *git, *words,
            stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL, env=sandboxed.variables,
        )  # fmt: skip
        names = os.fsdecode((await process.communicate())[0]).split("\0")
        return [name.strip("\n") for name in names if name.strip("\n")]

    changed = (repository.top / name for name in await changed_files(action, query))
    controls = repository.controls_in_work_tree()
    if guarded := [path for path in changed if _is_guarded(path, sandboxed.layout, controls)]:
        names = ", ".join(list(dict.fromkeys(map(workspace.shown, guarded)))[:5])
        raise ToolError(
            f"Nothing was done: `git {action[0]}` would change {names}, which the sandbox "
            f"does not let it. {WAY_OUT}"
        )


def _is_guarded(path: Path, layout: Layout, controls: list[Path]) -> bool:
    """Also what does not exist yet, and so is no read-only mount."""
    is_configuration = any(path.is_relative_to(layout.root / name) for name in CONFIGURATION)
    return (
        is_configuration
        or layout.access(path) != "write"
        or any(map(path.is_relative_to, controls))
    )
