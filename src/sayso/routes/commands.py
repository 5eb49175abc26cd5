"""Expands a prompt that starts with `/name`: a skill, a custom command, or an MCP prompt."""

import re

from sayso.extensions.arguments import Arguments, UnsafeArgument
from sayso.extensions.documents import Documents
from sayso.extensions.imports import Imports, imported_names
from sayso.extensions.limits import limits_of
from sayso.extensions.mcp.prompts import fetch_prompt
from sayso.extensions.skills import Skill, find_skills_and_commands, look_up
from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.protocol import MCP_PREFIX, Approval, Caller, Refusal, Rule, UsageError
from sayso.protocol.builtin_calls import command_output, exit_status, run_command
from sayso.protocol.operations.turns import Briefing
from sayso.protocol.text import fair_shares
from sayso.settings import trust
from sayso.settings.rules import why_unclear
from sayso.settings.unused import notices_of

COMMAND = re.compile(r"/([\w.:-]+)(?:\s+(.*))?", re.DOTALL)
SHELL_LINE = re.compile(r"(?<![\w`])!`([^`\n]+)`|^```!\n(.*?)\n```", re.DOTALL | re.MULTILINE)
SHELL_TIMEOUT_MS = 120_000
MAX_IMPORTED_CHARACTERS = 30_000


async def expand_command(briefing: Briefing, prompt: str, gate: Gate, caller: Caller) -> None:
    if not (command := COMMAND.fullmatch(prompt.strip())):
        return
    name, typed = command[1].lower(), command[2] or ""
    if name.startswith(MCP_PREFIX):
        fetched = await fetch_prompt(gate.workspace, name, typed)
        text = f"The command /{name}. Follow it.\n\n{fetched['content']}"
        briefing["context"].append({"label": "skill", "text": text, "image": fetched.get("image")})
        return
    documents = Documents(gate.workspace, caller)
    if skill := look_up(find_skills_and_commands(documents), name):
        expansion = Expansion(skill, gate, caller)
        briefing["context"].append({"label": "skill", "text": await expansion.text(typed)})
        briefing["notices"] += expansion.notices


class Expansion:
    """One use of a skill or a command: its rules for the turn, its shell lines and its files."""

    def __init__(self, skill: Skill, gate: Gate, caller: Caller) -> None:
        self.notices: list[str] = []
        self._skill, self._gate, self._caller = skill, gate, caller
        self._source = gate.workspace.shown(skill.file)

    async def text(self, typed: str) -> str:
        skill = self._skill
        self._require_permission()
        self._set_rules()
        arguments = skill.arguments(typed, self._gate.workspace.settings.project_folder)
        # The template is split first, so that nothing typed or printed becomes a shell line.
        template, body, end = skill.front.body, "", 0
        for line in SHELL_LINE.finditer(template):
            body += arguments.in_text(template[end : line.start()])
            written, end = line[1] or line[2], line.end()
            try:
                body += await self._output_of(arguments.in_shell(written))
            except UnsafeArgument as error:
                body += self._not_run(written, f"{error}.")
        body += arguments.in_text(template[end:])
        if typed and not arguments.were_used:
            body += f"\n\nARGUMENTS: {typed}"
        return "\n\n".join([skill.instructions(body), *self._imported(template, arguments)])

    def _require_permission(self) -> None:
        skill = self._skill
        if not (skill.model_may_load if self._caller.context else skill.user_may_start):
            raise UsageError(f"{self._source} says that /{skill.name} cannot be started this way.")
        denials = self._gate.policy.in_force(self._caller).about("skill").having("deny")
        if rule := next((it for it in denials if it.pattern and it.matches(skill.name)), None):
            raise UsageError(f"/{skill.name} is denied by the rule {rule}.")

    def _set_rules(self) -> None:
        limits, self.notices = limits_of(self._skill.front, self._source)
        self._gate.policy.add_for_turn(self._caller, [*limits, *self._grants()])
        if unused := self._skill.unused_fields:
            self.notices.append(f"Ignored in {self._source}: {', '.join(unused)}.")

    def _grants(self) -> list[Rule]:
        skill = self._skill
        # A sub-agent's prompt is a model's, which must not be able to give itself more.
        if not skill.is_command or self._caller.context:
            return []
        texts = skill.front.rules("allowed-tools")
        settings = self._gate.workspace.settings
        if texts and not (skill.place.is_users or trust.is_trusted_file(settings, skill.file)):
            self.notices.append(f"The allowed-tools of {self._source} wait for `sayso trust`.")
            return []
        if unclear := [text for text in texts if why_unclear(text)]:
            self.notices.append(
                f"Ignored in {self._source}: {', '.join(unclear)}. They are no rules."
            )
        return [Rule("allow", text, self._source) for text in texts if text not in unclear]

    async def _output_of(self, command: str) -> str:
        if self._gate.workspace.settings.shell_lines_off:
            return self._not_run(command, "disableSkillShellExecution is set.")
        name, arguments = run_command(command, SHELL_TIMEOUT_MS)
        try:
            result = await self._gate.call(Attempt(name, arguments, self._caller))
        except Refusal as refusal:
            return self._not_run(command, str(refusal))
        if isinstance(result, Approval):
            return self._not_run(command, f"it needs approval. {result.detail}")
        status = exit_status(result)
        return command_output(result).strip() + (f"\n(exit {status})" if status else "")

    def _not_run(self, command: str, reason: str) -> str:
        self.notices.append(f"`{command:.200}` in {self._source} did not run: {reason}")
        return f"[`{command}` did not run: {reason}]"

    def _imported(self, template: str, arguments: Arguments) -> list[str]:
        """A command's `@path` starts from the workspace, and a skill's from its own folder."""
        skill, workspace = self._skill, self._gate.workspace
        documents = Documents(workspace, self._caller)
        imports = Imports(documents, set())
        folder = workspace.root if skill.is_command else skill.folder
        # Not from the whole filled text: what the user typed is attached as any mention is.
        names = (arguments.in_text(f"@{name}") for name in imported_names(template))
        imports.follow(" ".join(names), folder, skill.place.bounds)
        self.notices += notices_of(documents.skipped)
        shares = fair_shares({n: len(t) for n, t in imports.texts.items()}, MAX_IMPORTED_CHARACTERS)
        return [
            f"@{name}\n{text[: shares[name]]}" + "\n[Cut to fit.]" * (shares[name] < len(text))
            for name, text in imports.texts.items()
        ]
