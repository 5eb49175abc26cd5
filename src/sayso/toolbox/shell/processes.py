"""Starts a workspace's commands, keeps those that can be read later, and leaves none behind."""

import asyncio
import fnmatch
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from hashlib import sha256
from pathlib import Path
from secrets import token_hex
from typing import TYPE_CHECKING

from sayso.extensions.session_hooks import SessionHooks
from sayso.policy.policy import Policy
from sayso.protocol import Caller
from sayso.redaction.variables import is_secret_variable
from sayso.sandbox.request import SandboxedCommand, SandboxRequest
from sayso.sandbox.sandbox import Sandbox
from sayso.storage import private_folder
from sayso.toolbox.screen import as_on_screen
from sayso.toolbox.shell.job import Job
from sayso.toolbox.shell.statuses import CheckStatuses
from sayso.workspace.call import Call, ToolError
from sayso.workspace.environment import passed_variables, shell_environment
from sayso.workspace.news import Audience, News
from sayso.workspace.secrets import Secrets
from sayso.workspace.workspace import Workspace

if TYPE_CHECKING:
    from sayso.toolbox.shell.hosts import CommandHosts

MAX_RUNNING = 32  # in the background
LAST_BYTES = 1000  # of each stream, in the news of a failure
MAX_ENDED = 8  # whose output can still be read
# Stays as the command's parent: it keeps the mark on a tree that drops its own.
PARENT = ["/bin/sh", "-c", '"$@"; exit', "sh"]
# Sets variables once inside the sandbox: outside it, LD_PRELOAD would reach bubblewrap itself.
EXPORTS = "SAYSO_COMMAND_EXPORTS"
# It finds bash first, since the variables may replace PATH.
EXPORT_SCRIPT = (
    f'shell=$(command -v "$1"); shift; eval "${EXPORTS}"; unset {EXPORTS}; exec "$shell" "$@"'
)
EXPORTER = ["/bin/sh", "-c", EXPORT_SCRIPT, "sh"]
GIT_IDENTITY = re.compile(r"GIT_(AUTHOR|COMMITTER)_")
# Waits for its input to close, which the server's death does too, then ends what bears the mark.
SWEEPER = ["/bin/sh", "-c", 'read _; exec "$@"', "sh"]


class Processes:
    """A workspace's commands. `jobs` holds those that Jobs can read, by id."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._sandbox = workspace.part(Sandbox)  # built first, so that it is closed after this
        self._mark = f"SAYSO_COMMAND_{token_hex(8)}"
        self._sweeper: subprocess.Popen[bytes] | None = None
        self.jobs: dict[str, Job] = {}
        self._unset_to_tell: dict[str, bool] = {}  # by each name in --pass-env that has no value
        workspace.part(News).sources += [self._failures, self._unset_variables]

    async def start(self, call: Call, command: str, background: bool) -> Job:
        sandbox_level = call.sandbox_level
        if background and len(self._running()) >= MAX_RUNNING:
            raise ToolError(f"{MAX_RUNNING} commands are running already. Stop one with Jobs.")
        root, state = self._workspace.root, private_folder(self._workspace.state)
        checks = CheckStatuses(command, root, state)
        job = Job(command, state, self._mark, checks)
        try:
            is_plan = self._workspace.part(Policy).mode_of(call.caller) == "plan"
            passed = {} if is_plan else self._passed_variables()
            variables = shell_environment(root) | passed
            if sandbox_level == "none":
                wrapper: list[str] = []
                job.explain = self._sandbox.explain_absence
            else:
                hosts = _hosts_for(call, command, is_plan)
                conversation = call.caller.conversation
                request = SandboxRequest(
                    command, sandbox_level, variables, conversation, hosts, background, is_plan
                )
                wrapper, variables, job.explain, _ = await self._confine(request, job.while_running)
            if sandbox_level == "none" or sys.platform != "linux":  # bubblewrap sees to this itself
                self._start_sweeper()
                wrapper = [*wrapper, *PARENT]
            # Without the wait, `server &` would count as ended at once.
            script = f"trap wait EXIT; {checks.script}" if background else checks.script
            await job.start([*wrapper, "bash", "-c", "--", script], variables, root)
        except BaseException:
            job.while_running.close()
            job.discard_output()
            raise
        if background and sandbox_level != "none" and not is_plan:
            job.accompany(self._sandbox.relay(job.pid, job.urls))
        return job

    def keep(self, job: Job) -> str:
        """Give a job an id. It comes from the command, so that a repeat gives the same result."""
        name = sha256(job.command.encode(errors="replace")).hexdigest()[:5]
        while name in self._running():
            name = sha256(name.encode()).hexdigest()[:5]
        ended = [other for other in self.jobs if other not in self._running()]
        for old in {name, *ended[: 1 - MAX_ENDED]} & self.jobs.keys():
            self.jobs.pop(old).discard_output()
        self.jobs[name] = job
        return name

    async def close(self) -> None:
        await asyncio.gather(*(job.stop() for job in self._running().values()))
        for job in self.jobs.values():
            job.discard_output()
        if self._sweeper:
            await asyncio.to_thread(self._sweeper.communicate)

    async def _confine(self, request: SandboxRequest, until: ExitStack) -> SandboxedCommand:
        if request.level == "local-git":
            from sayso.toolbox.shell.git.broker import GitBroker

            request = await GitBroker(self._workspace, request).start(until)
        sandboxed = await self._sandbox.prepare(request, until)
        if exports := self._exports(request):
            sandboxed.wrapper.extend(EXPORTER)
            sandboxed.variables[EXPORTS] = exports
        return sandboxed

    def _failures(self, caller: Caller, audience: Audience) -> Iterator[str]:
        for name, job in list(self.jobs.items()):
            # A sub-agent's job may outlive it, so the main agent hears of that too.
            is_theirs = caller.reader in (job.owner.reader, job.owner.conversation)
            if job.exit_code and audience in job.yet_to_hear and is_theirs:
                job.yet_to_hear.discard(audience)
                command = job.command.strip().partition("\n")[0]
                text = f"Background job {name} failed, with exit code {job.exit_code}: {command}"
                yield text if audience == "user" else f"{text}\n{_last_lines(job)}".rstrip()

    def _unset_variables(self, caller: Caller, audience: Audience) -> Iterator[str]:
        for name, is_news in list(self._unset_to_tell.items()):
            if is_news and audience == "user":
                self._unset_to_tell[name] = False
                yield f"{name} cannot be passed to commands. Export it, or set it in .env."

    def _passed_variables(self) -> dict[str, str]:
        passed = passed_variables(self._workspace)
        for pattern in self._workspace.settings.pass_env:
            if not fnmatch.filter(passed, pattern):
                self._unset_to_tell.setdefault(pattern, True)
        for name, value in passed.items():
            self._workspace.part(Secrets).redactor.learn_passed(name, value)
        return passed

    def _exports(self, request: SandboxRequest) -> str:
        """The `env` of a settings.json, and what SessionStart hooks set, as a line of shell."""
        sandbox_level, is_plan = request.level, request.isolated
        from_hooks = self._workspace.part(SessionHooks).variables.get(request.conversation, {})
        variables = {**(self._workspace.settings.command_variables or {}), **from_hooks}
        words = []
        for name, value in variables.items():
            if is_secret := is_secret_variable(name, value):
                self._workspace.part(Secrets).redactor.learn_passed(name, value)
            # PATH or GIT_CONFIG would let another program write in .git.
            reaches_git = sandbox_level == "git" and not GIT_IDENTITY.match(name)
            hides_broker = sandbox_level == "local-git" and name == "PATH"  # its git is found there
            if not (reaches_git or hides_broker or (is_plan and is_secret)):
                words.append(f"{name}={shlex.quote(value)}")
        return f"export {' '.join(words)}" if words else ""

    def _running(self) -> dict[str, Job]:
        return {name: job for name, job in self.jobs.items() if job.exit_code is None}

    def _start_sweeper(self) -> None:
        if not self._sweeper or self._sweeper.poll() is not None:
            sweep = [sys.executable, "-P", str(Path(__file__).with_name("trees.py")), self._mark]
            self._sweeper = subprocess.Popen(
                [*SWEEPER, *sweep], stdin=subprocess.PIPE, cwd="/", start_new_session=True
            )


def _last_lines(job: Job) -> str:
    """Whole lines only, since half of a secret would not be redacted."""
    ends = (
        spool.read(max(0, spool.size - LAST_BYTES), LAST_BYTES) for spool in job.output.values()
    )
    kept = b"\n".join(
        (data.partition(b"\n")[2] if start else data).rstrip() for start, data in ends
    )
    return as_on_screen(kept.decode(errors="replace")).strip("\n")


def _hosts_for(call: Call, command: str, is_plan: bool) -> "CommandHosts | None":
    only_reads_files = call.sandbox_level == "read-only" and "/dev/tcp/" not in command
    if only_reads_files or (is_plan and not call.hosts):
        return None
    from sayso.toolbox.shell.hosts import CommandHosts

    return CommandHosts(call)
