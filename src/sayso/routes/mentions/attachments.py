"""Attaches what a prompt @mentions. Each part is read through the gate, as a tool call would be."""

from dataclasses import dataclass, field, replace
from itertools import islice

from sayso.extensions.mcp.connection import RESOURCE_READER
from sayso.extensions.mcp.remote import name_of, prefix_of
from sayso.gate.attempt import Attempt
from sayso.gate.gate import Gate
from sayso.policy.rules import exact_path
from sayso.protocol import Approval, Caller, Json, Refusal, Rule
from sayso.protocol.builtin_calls import GLOB, READ
from sayso.protocol.operations.turns import ContextPart
from sayso.protocol.text import fair_shares
from sayso.routes.mentions.syntax import Mention, mentions_in
from sayso.routes.mentions.targets import MentionTarget, targets_of
from sayso.workspace.call import ToolError
from sayso.workspace.temp import TEMP

MAX_CHARACTERS = 60_000
MAX_MENTIONS = 30
MAX_CANDIDATES = 10


async def attach(gate: Gate, caller: Caller, prompt: str, window: int | None) -> "Attachments":
    attachments = Attachments(gate, caller)
    # One character for each token of the window is between a quarter and a third of it.
    await attachments.gather(prompt, min(MAX_CHARACTERS, window or MAX_CHARACTERS))
    return attachments


@dataclass
class Attachments:
    """What one prompt's mentions bring: context for the model, and notices for the user."""

    gate: Gate
    caller: Caller
    context: list[ContextPart] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    _results: dict[MentionTarget, Json] = field(default_factory=dict)

    async def gather(self, prompt: str, room: int) -> None:
        """Fill `context` with about `room` characters at most."""
        mentions = list(islice(mentions_in(prompt), 10 * MAX_MENTIONS))
        for count, mention in enumerate(dict.fromkeys(mentions)):
            if count == MAX_MENTIONS:
                self.notices.append(f"Only the first {MAX_MENTIONS} mentions were looked up.")
                break
            await self._look_up(mention)
        sizes = {target: len(result["content"]) for target, result in self._results.items()}
        shares = fair_shares(sizes, room)
        for target, result in self._results.items():
            self._attach(target, result, shares[target])

    async def _look_up(self, mention: Mention) -> None:
        name = mention.spellings[-1].name
        try:
            if await self._read_resource(mention):
                return None
            targets = await targets_of(mention, self.gate.workspace, self.caller)
            if len({(target.path, target.symbol) for target in targets}) > 1:
                return self._tell(f"@{name} is ambiguous, so nothing is attached.", sorted(targets))
            for target in targets[:MAX_CANDIDATES]:  # several, where a function is overloaded
                if target not in self._results:
                    self._results[target] = await self._read(target)
        except (Refusal, ToolError) as error:
            return self._tell(f"@{name} is not attached. {error}", [])
        # A plain word is as likely a person or a tag.
        if not (targets or mention.decorates or "(" in name or (name.isalpha() and name.islower())):
            self.notices.append(f"@{name} names no file, folder or symbol here.")
        return None

    async def _read_resource(self, mention: Mention) -> bool:
        """Say whether it is `@SERVER:URI`, a resource of an MCP server."""
        server, _, uri = mention.spellings[0].name.partition(":")
        if ":" not in uri or not self.gate.catalog.servers.owner_of(prefix_of(server)):
            return False
        uri = uri.rstrip(".,;!?)")
        tool, caller = name_of(server, RESOURCE_READER), self.caller
        if not caller.context:  # typing it was the user's yes. Deny and ask rules still hold
            caller = replace(caller, rules=(*caller.rules, Rule("allow", tool, "an @mention")))
        result = await self.gate.call(Attempt(tool, {"uri": uri}, caller))
        if isinstance(result, Approval) or "error" in result:
            raise ToolError(result.detail if isinstance(result, Approval) else result["error"])
        self._results[MentionTarget(f"{server}:{uri}")] = result
        return True

    async def _read(self, target: MentionTarget) -> Json:
        arguments: Json
        if target.path.endswith("/"):
            tool, arguments = GLOB, {"pattern": "**/*", "path": target.path}
        else:
            tool, arguments = READ, {"file_path": target.path}
        if target.first:
            arguments |= {"offset": target.first, "limit": target.last - target.first + 1}
        result = await self.gate.call(Attempt(tool, arguments, self._caller_for(target)))
        if isinstance(result, Approval):
            raise ToolError(f"{result.detail} It can be read with the Read tool, which asks first.")
        if "error" in result:
            raise ToolError(result["error"])
        if tool == GLOB:
            return result | {"content": "\n".join(sorted(result["files"]))}
        is_whole = target.first and result["content"].count("\n") == target.last - target.first
        return result | {"note": ""} if is_whole else result

    def _caller_for(self, target: MentionTarget) -> Caller:
        """The user means this machine's /tmp, which is not the one that the model sees."""
        real = self.gate.workspace.real_path(target.path)
        if not real.is_relative_to(TEMP) or self.gate.workspace.holds(real):
            return self.caller
        rule = Rule("allow", f"Read({exact_path(real, self.gate.workspace.root)})", "the prompt")
        return replace(self.caller, rules=(*self.caller.rules, rule))

    def _attach(self, target: MentionTarget, result: Json, room: int) -> None:
        text, note = result["content"], result.get("note", "")
        if len(text) > room:
            text = text[:room].rpartition("\n")[0] or text[:room]
            note = "Cut to fit. The tools can read the rest."
        text = f"@{target}\n{text}\n{note}".rstrip()
        self.context.append({"label": "mention", "text": text, "image": result.get("image")})
        self.notices.append(f"Attached {target}. {note}".rstrip())

    def _tell(self, problem: str, candidates: list[MentionTarget]) -> None:
        """The model hears of it too, so that it does not answer as if it had seen the text."""
        lines = [problem, *(f"  @{target}" for target in candidates[:MAX_CANDIDATES])]
        if len(candidates) > MAX_CANDIDATES:
            lines.append(f"  and {len(candidates) - MAX_CANDIDATES} more")
        self.notices.append("\n".join(lines))
        self.context.append({"label": "mention", "text": "\n".join(lines)})
