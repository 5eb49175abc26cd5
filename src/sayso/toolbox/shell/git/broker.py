"""Runs git, and its hooks, for one sandboxed command."""

import asyncio
import json
import os
import re
import shutil
import socket
import tempfile
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from sayso.policy.bash.local_git import EDITOR_VARIABLES, folders_of, split_git
from sayso.policy.bash.programs import Access, access_of
from sayso.protocol import Json
from sayso.safe_git import SAFE_OPTIONS, SAFE_VARIABLES
from sayso.sandbox.repositories import Repositories, Repository
from sayso.sandbox.request import SandboxedCommand, SandboxRequest
from sayso.sandbox.sandbox import Sandbox
from sayso.toolbox.shell.git.controls import keeping_controls
from sayso.toolbox.shell.git.limits import against_nested_filters, check_call, check_is_whole
from sayso.toolbox.shell.git.running import run_sandboxed, with_variables
from sayso.toolbox.shell.git.shim_link import ShimCall, listen_in, receive_streams, write_shims
from sayso.workspace.call import ToolError
from sayso.workspace.executables import trusted_path
from sayso.workspace.workspace import Workspace

MAX_REQUEST_BYTES = 4 << 20
MAX_CALLS = 16  # at once: git, its hook, the hook's git and so on
HOOKS = (
    *("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-commit"),
    *("pre-rebase", "post-checkout", "post-merge", "post-rewrite", "post-index-change"),
    "reference-transaction",
)
# Of the command's own variables, git gets only these: others can name a program for it to run.
PASSED_TO_GIT = re.compile(r"GIT_(AUTHOR|COMMITTER)_\w+|GIT_INDEX_FILE|EMAIL|TZ|LANG|LC_\w+")
PASSED_TO_HOOKS = re.compile(r"GIT_(AUTHOR_\w+|INDEX_FILE|PREFIX|EDITOR|REFLOG_ACTION)")
CALLER = "SAYSO_COMMAND_GIT_CALL"  # tells a hook's request whose hook it is
MESSAGE_FILES = ("COMMIT_EDITMSG", "MERGE_MSG")
SETS_TRACKING = ("branch", "checkout", "switch")


class GitBroker:
    """Listens for one command's shims, for as long as that command runs."""

    def __init__(self, workspace: Workspace, request: SandboxRequest) -> None:
        self._workspace, self._request = workspace, request
        self._sandbox = workspace.part(Sandbox)
        self._search_path = trusted_path(*workspace.folders, *workspace.writable)
        self._git = shutil.which("git", path=self._search_path) or ""
        self._tasks: set[asyncio.Task[None]] = set()
        self._under_way: dict[str, tuple[ShimCall, Repository]] = {}

    async def start(self, until: ExitStack) -> SandboxRequest:
        """Gives the command's request, with the shim first on its PATH."""
        if not self._git:
            return self._request
        parent = self._workspace.temp.made("git helpers")
        helpers = Path(until.enter_context(tempfile.TemporaryDirectory(dir=parent)))
        self._inside = self._sandbox.helpers_path(helpers)
        write_shims(helpers, self._inside)
        listener = until.enter_context(listen_in(helpers))
        accepting = asyncio.create_task(self._accept(listener))
        until.callback(lambda: [task.cancel() for task in (accepting, *self._tasks)])
        until.callback(asyncio.get_running_loop().remove_reader, listener.fileno())
        variables = self._request.variables
        path = f"{self._inside / 'bin'}:{variables.get('PATH', os.defpath)}"
        self._request = replace(
            self._request, helpers=helpers, variables=variables | {"PATH": path}
        )
        return self._request

    async def _accept(self, listener: socket.socket) -> None:
        while True:
            line, _ = await asyncio.get_running_loop().sock_accept(listener)
            while len(self._tasks) >= MAX_CALLS:
                await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
            self._tasks.add(task := asyncio.create_task(self._serve(line)))
            task.add_done_callback(self._tasks.discard)

    async def _serve(self, line: socket.socket) -> None:
        with ExitStack() as until, suppress(OSError, ValueError, TypeError):
            streams = await receive_streams(until.enter_context(line), until)
            reader, writer = await asyncio.open_connection(sock=line.dup(), limit=MAX_REQUEST_BYTES)
            until.callback(writer.close)
            call = ShimCall(**json.loads(await reader.readline()), streams=streams)
            try:
                run = self._run_git if call.name == "git" else self._run_hook
                answer = await run(call, until)
            except ToolError as refusal:
                answer = {"status": 1, "complaint": str(refusal)}
            writer.write(json.dumps(answer).encode() + b"\n")
            await writer.drain()

    async def _run_git(self, call: ShimCall, until: ExitStack) -> Json:
        words = ("git", *call.arguments)
        lead, action = split_git(words)
        folder = Path(os.path.realpath(Path(call.folder, *folders_of(words))))
        repository = self._repository_for(folder, call)
        if access_of(words) is not Access.LOCAL_GIT or action[0] == "init" or not repository:
            return {"run": self._git}  # in the command's own sandbox, where .git is read-only
        check_call(self._request.variables, call, action, folder, repository)

        config = repository.shared / "config"
        tracks = action[0] in SETS_TRACKING and config.is_file() and not config.is_symlink()
        self._under_way[number := str(id(call))] = (call, repository)
        until.callback(self._under_way.pop, number)
        variables = {n: v for n, v in call.variables.items() if PASSED_TO_GIT.fullmatch(n)}
        variables |= SAFE_VARIABLES | dict.fromkeys(EDITOR_VARIABLES, "true")
        request = replace(
            self._request,
            command=f"git {action[0]}",
            level="git",
            variables=self._request.variables | {"PATH": self._search_path, CALLER: number},
            network=None,
            background=False,
            isolated=True,
            repository=repository,
            also_writable=(config,) if tracks else (),
        )
        sandboxed = await self._sandbox.prepare(request, until)
        options = ["-C", call.folder, *lead, *self._options(repository)]
        git = [*with_variables(variables), self._git, *options]
        await check_is_whole(self._workspace, action, git, sandboxed, repository)
        with keeping_controls(repository, tracks):
            return {"status": await run_sandboxed([*git, *action], sandboxed, call.streams)}

    async def _run_hook(self, call: ShimCall, until: ExitStack) -> Json:
        """A hook is the project's code, so it runs as the command does."""
        under_way = self._under_way.get(call.variables.get(CALLER, ""))
        if not under_way or call.name not in HOOKS:
            raise ToolError("Only git starts a hook.")
        caller, repository = under_way
        hook = repository.hooks_folder() / call.name
        variables = {n: v for n, v in call.variables.items() if PASSED_TO_HOOKS.fullmatch(n)}
        messages = (repository.own / name for name in MESSAGE_FILES if call.name.endswith("-msg"))
        writable = tuple(path for path in messages if path.is_file() and not path.is_symlink())
        request = replace(self._request, background=False, also_writable=writable)
        sandboxed = await self._sandbox.prepare(request, until)
        in_folder = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', call.folder]
        variables = self._set_by_command(caller, sandboxed) | variables
        program = [*with_variables(variables), *in_folder, str(hook), *call.arguments]
        return {"status": await run_sandboxed(program, sandboxed, call.streams)}

    def _set_by_command(self, caller: ShimCall, sandboxed: SandboxedCommand) -> dict[str, str]:
        """Such as an activated virtualenv. The rest would only show secrets in a command line."""
        own = sandboxed.variables
        changed = {n: v for n, v in caller.variables.items() if own.get(n) != v}
        return {name: value for name, value in changed.items() if "proxy" not in name.lower()}

    def _repository_for(self, folder: Path, call: ShimCall) -> Repository | None:
        is_redirected = {"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR"} & call.variables.keys()
        repository = self._workspace.part(Repositories).around(folder)
        if is_redirected or not repository or not repository.folders:
            return None
        is_around_workspace = any(map(repository.holds, self._workspace.folders))
        is_ours = is_around_workspace or self._workspace.holds(folder)
        # A folder that a command made could else bring its own settings to the real history.
        return repository if is_ours and repository.own.is_relative_to(repository.shared) else None

    def _options(self, repository: Repository) -> list[str]:
        """Naming the repository keeps git from finding another, that a command laid out."""
        hooks = [name for name in HOOKS if os.access(repository.hooks_folder() / name, os.X_OK)]
        assert self._request.helpers
        folder = Path(tempfile.mkdtemp(dir=self._request.helpers))
        for name in hooks:
            (folder / name).symlink_to("../bin/git")
        settings = (
            *against_nested_filters(self._workspace, repository),
            f"core.hooksPath={self._inside / folder.name}",
        )
        places = [f"--git-dir={repository.own}", f"--work-tree={repository.top}"]
        return [*places, *SAFE_OPTIONS, *(word for setting in settings for word in ("-c", setting))]
