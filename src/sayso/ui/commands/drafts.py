"""`sayso drafts` and `/draft`: work in private copies, and taking it."""

import asyncio
from argparse import Namespace
from dataclasses import asdict

from sayso.client.drafts import Draft, all_drafts
from sayso.protocol import UsageError
from sayso.protocol.operations.drafts import ApplyDraft, DraftDiff
from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context
from sayso.ui.drafts.picking import pick
from sayso.ui.drafts.resolving import resolve_conflicts
from sayso.ui.drafts.text import applied_text, left_out_lines, size_of
from sayso.ui.text import one_line

ACTIONS = ("list", "diff", "apply", "drop")
ACTION_OF_FLAG = {"pick": "apply", "branch": "apply", "resolve": "apply", "all": "drop"}
CHECKS = {None: "no check", True: "check passed", False: "check FAILED"}


async def draft(context: Context, arguments: Namespace) -> int:
    background = context.drafts.background
    if task := " ".join(word.strip() for word in arguments.task):
        context.agent.model  # noqa: B018 (with none configured, say so now)
        started = background.start(task)
        hint = " In ask mode it waits for each yes." if context.settings.mode == "ask" else ""
        context.frontend.note(f"Draft {started.id} has started in the background.{hint}")
    elif not background.questions:
        raise UsageError("No draft waits for an answer. To start one: /draft TASK")
    elif context.in_turn:
        raise UsageError("This turn may ask too. Type /draft again when it has ended.")
    else:
        await background.answer_all()
    return 0


async def drafts(context: Context, arguments: Namespace) -> int:
    action, *words = arguments.words or ["list"]
    if (action := action.lower()) not in ACTIONS:
        raise UsageError(f"{action!r:.100} is no action. Use one of: {', '.join(ACTIONS)}.")
    for flag, its_action in ACTION_OF_FLAG.items():
        if vars(arguments)[flag] not in (None, False) and action != its_action:
            raise UsageError(f"--{flag} goes with `drafts {its_action}`.")
    if action == "list":
        return await _list(context, arguments, [_find(context, word) for word in words])
    if action == "drop":
        return await _drop(context, arguments, words)
    chosen, paths = _draft_and_paths(context, words, guesses=action == "diff")
    if action == "diff":
        return await _diff(context, arguments, chosen, paths)
    return await _apply(context, arguments, chosen, paths)


def _find(context: Context, wanted: str) -> Draft:
    known = all_drafts(context.settings)
    found = [each for each in known if wanted and each.id.startswith(wanted.strip().lower())]
    if len(found) > 1:
        raise UsageError(f"{len(found)} drafts start with {wanted!r}. Give more of the id.")
    if not found:
        raise UsageError(f"This folder has no draft {wanted!r:.100}. `sayso drafts` lists them.")
    return found[0]


def _draft_and_paths(
    context: Context, words: list[str], guesses: bool
) -> tuple[Draft, tuple[str, ...]]:
    """With no id: the one that we are in, or the only one. A `guess` takes the newest."""
    is_path = words and (context.settings.workspace / words[0]).exists()
    if words and not is_path and not words[0].lower().strip("0123456789abcdef"):
        return _find(context, words[0]), tuple(words[1:])
    if not (known := all_drafts(context.settings)):
        raise UsageError("This folder has no drafts. --draft or /draft TASK makes one.")
    known = [each for each in known if each.record.status != "applied"] or known
    if own := context.agent.draft:
        return own, tuple(words)
    if len(known) > 1 and not guesses:
        rows = (f"  {each.id}  {one_line(each.record.task, 60)}" for each in known)
        raise UsageError("\n".join(["There are several drafts. Name one:", *rows]))
    return known[0], tuple(words)


def _state(context: Context, draft: Draft, changes: DraftDiff | None = None) -> str:
    status = draft.record.status
    if status in ("working", "waiting"):
        is_alive = draft.is_open or context.drafts.background.is_working(draft)
        return status if is_alive else "interrupted"
    if changes and changes["was_applied"]:
        return "partly applied" if changes["files"] else "applied"
    return "undone" if status == "applied" and changes and changes["files"] else status


async def _list(context: Context, arguments: Namespace, named: list[Draft]) -> int:
    listed = named or all_drafts(context.settings)
    for draft in listed:
        record, changes = draft.record, await context.drafts.diff(draft)
        state, files = _state(context, draft, changes), changes["files"]
        if arguments.json:
            row = {"id": draft.id, **asdict(record), "state": state}
            del row["status"]
            row["files"] = [file["path"] for file in files]
            row["added"] = sum(file["added"] for file in files)
            row["removed"] = sum(file["removed"] for file in files)
            context.frontend.say_json(row)
        else:
            facts = f"{state:<14}  {size_of(files):<17}  {CHECKS[record.check_passed]:<12}"
            context.frontend.say(f"{draft.id}  {facts}  {one_line(record.task, 60)}")
    if not listed:
        context.frontend.note("This folder has no drafts. --draft or /draft TASK makes one.")
    return 0


async def _diff(
    context: Context, arguments: Namespace, draft: Draft, paths: tuple[str, ...]
) -> int:
    changes, frontend = await context.drafts.diff(draft, paths), context.frontend
    if arguments.json:
        frontend.say_json({"id": draft.id, **changes})
        return 0
    if changes["files"]:
        frontend.say_diff("".join(file["diff"] for file in changes["files"]))
    summary = f"Draft {draft.id} has {size_of(changes['files'])} to apply."
    frontend.note("\n".join([summary, *left_out_lines(changes["left_out"])]))
    return 0


async def _apply(
    context: Context, arguments: Namespace, draft: Draft, paths: tuple[str, ...]
) -> int:
    session, frontend = context.drafts, context.frontend
    if _state(context, draft) in ("working", "waiting"):
        raise UsageError(f"Draft {draft.id} is still at work. Apply it when it is done.")
    if arguments.branch is not None and not arguments.branch.strip():
        raise UsageError("--branch needs a name.")
    if arguments.resolve and (arguments.pick or arguments.branch):
        raise UsageError("--resolve settles the whole draft, so it takes no --pick or --branch.")
    picks = None
    if arguments.pick:
        picks = await pick(frontend, (await session.diff(draft, paths))["files"])
        if not picks:
            frontend.note("Nothing was picked.")
            return 0
    branch = (arguments.branch or "").strip()
    request = ApplyDraft(draft.id, paths, picks, branch, one_line(draft.record.task, 72))
    report = await session.apply(draft, request)
    if report["conflicts"] and arguments.resolve:
        ended = await resolve_conflicts(context, draft)
        if ended and ended.status != "done":
            return EXIT_STATUS[ended.status]
        report = await session.apply(draft, request)
    if arguments.json:
        frontend.say_json({"id": draft.id, **report})
    else:
        frontend.say(applied_text(draft.id, report, context.command_prefix, branch))
    return EXIT_STATUS["blocked"] if report["conflicts"] else 0


async def _drop(context: Context, arguments: Namespace, words: list[str]) -> int:
    if arguments.all:
        chosen = all_drafts(context.settings)
    else:
        chosen = [_find(context, word) for word in words]
        chosen = chosen or [_draft_and_paths(context, [], guesses=False)[0]]
    own = context.agent.draft if context.in_repl else None
    if own and own.id in (draft.id for draft in chosen):
        raise UsageError(f"This conversation works in draft {own.id}. Leave it, and then drop it.")
    for draft in chosen:
        if context.in_repl:
            await context.drafts.background.stop(draft)
        await asyncio.to_thread(draft.drop)
        if arguments.json:
            context.frontend.say_json({"id": draft.id, "state": "dropped"})
        else:
            context.frontend.say(f"Dropped draft {draft.id}.")
    return 0
