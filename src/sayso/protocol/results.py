"""How a tool's result reads to a model.

Programs get a result as JSON, and the log stores that. A model gets plain text, made from it here,
so that code reaches it unescaped. A tool needs no entry: its fields read as `name: value`.
"""

import json
import re
from collections.abc import Callable, Iterator

from sayso.protocol.json_values import Json
from sayso.protocol.result_fields import DIAGNOSTICS, HOOK_NOTICE, NEWS, NOTICE

# Each of these takes from the fields what it has put into words.
Wording = Callable[[Json], Iterator[str]]
# sayso's own notes, with the word that each begins with. They come last, in this order.
NOTES = {
    "error": "error",
    "sandbox": "sandbox",
    "cut": "warning",
    "note": "warning",
    "warning": "warning",
    DIAGNOSTICS: "warning",
    NEWS: "warning",
}
BODIES = ("content", "report", "output")  # text that needs no label
NOTHING = "(no output)"


def result_text(tool: str, result: Json) -> str:
    fields = _for_the_model(result)
    try:
        parts = list(WORDINGS[tool](fields)) if tool in WORDINGS else []
    except (KeyError, TypeError, AttributeError):  # an error, or another server's tool of that name
        parts, fields = [], _for_the_model(result)
    notes = [
        f"{word}: {_plain(fields.pop(name))}" for name, word in NOTES.items() if fields.get(name)
    ]
    parts += [_labelled(name, value) for name, value in fields.items()]
    parts = list(filter(None, parts + notes)) or [NOTHING]
    return "".join(part.removesuffix("\n") + "\n" for part in parts[:-1]) + parts[-1]


def _for_the_model(result: Json) -> Json:
    """An image goes beside the text, and notices to the user."""
    fields = {name: value for name, value in result.items() if name not in (HOOK_NOTICE, NOTICE)}
    if isinstance(fields.get("image"), dict):
        del fields["image"]
    return fields


def _labelled(name: str, value: object) -> str:
    text = _plain(value)
    if name in BODIES and isinstance(value, str):
        return text
    return f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"


def _plain(value: object) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=vars)


def _read(fields: Json) -> Iterator[str]:
    del fields["file_path"]
    yield _plain(fields.pop("content"))
    if "range" in fields:
        yield f"({fields.pop('range')})"


def _write(fields: Json) -> Iterator[str]:
    del fields["diff"]
    yield f"{'Created' if fields.pop('created') else 'Replaced'} {fields.pop('file_path')}."


def _edit(fields: Json) -> Iterator[str]:
    count, place = fields.pop("replacements"), _first_change(fields.pop("diff"))
    where = f" in {count:,} places, the first{place}" if count > 1 and place else place
    yield f"Edited {fields.pop('file_path')}{where}."


def _first_change(diff: str) -> str:
    hunk = re.search(r"(?m)^@@ -\S+ \+(\d+).*\n((?: .*\n)*)", diff)
    if not hunk:
        return ""
    line = int(hunk[1]) + hunk[2].count("\n")  # past the context
    return f" at line {max(line, 1)}"


def _patch(fields: Json) -> Iterator[str]:
    del fields["diff"]
    done = "Created" if fields.pop("created", False) else "Edited"
    yield f"{'Deleted' if fields.pop('deleted', False) else done} {fields.pop('file_path')}."


def _notebook_edit(fields: Json) -> Iterator[str]:
    del fields["diff"]
    done = {"replace": "Replaced", "insert": "Inserted", "delete": "Deleted"}
    mode, cell = fields.pop("edit_mode"), fields.pop("cell_id")
    yield f"{done[mode]} cell {cell} of {fields.pop('file_path')}."


def _found(fields: Json) -> Iterator[str]:
    lines = fields.pop("files", None) or fields.pop("matches", ())
    if path := fields.pop("file_path", ""):  # the one file that was searched, which the model knows
        lines = [line[len(path) + 1 :] if line.startswith(path) else line for line in lines]
    yield "\n".join(lines)
    yield "\n".join(f"{path}:{count}" for path, count in fields.pop("counts", {}).items())


def _hits(fields: Json) -> Iterator[str]:
    hits = [
        f"{hit['path']}:{hit['line']} {hit['symbol']}".rstrip() + f"\n{hit['text']}"
        for hit in fields.pop("results")
    ]
    yield "\n\n".join(hits) or "Nothing was found. Try other words, or Grep."


def _page(fields: Json) -> Iterator[str]:
    yield f"url: {fields.pop('url')}\n{fields.pop('content')}"
    yield from _more(fields)


def _command(fields: Json) -> Iterator[str]:
    if "jobs" in fields:
        listed = [f"{job['id']} ({_state(job)}): {job['command']}" for job in fields.pop("jobs")]
        yield "\n".join(listed) or "There are no jobs."
    hidden = hidden_failures(fields)
    fields.pop("checks", None)
    yield _plain(fields.pop("stdout", ""))
    if errors := fields.pop("stderr", ""):
        yield f"stderr:\n{errors}"
    job, status = fields.pop("id", ""), fields.pop("exit_code", None)
    if "cut" in fields:
        fields["cut"] = fields["cut"].replace("with id", f"with id {job}")
    if fields.pop("running", False):
        yield f"Job {job} is running. Jobs gives its new output." if job else "It is still running."
    elif job and "cut" not in fields and not status:
        yield f"Job {job} has ended."
    if status:
        yield f"error: exit code {status}"
    yield from (f"error: {failure}" for failure in hidden)
    yield from _more(fields)


def command_failed(result: Json) -> bool:
    return bool(result.get("exit_code") or hidden_failures(result))


def hidden_failures(result: Json) -> list[str]:
    """The checks that failed within a command whose own exit code does not say so."""
    known = (0, result.get("exit_code"))
    runs = result.get("checks", ()) if "stdout" in result else ()  # a user's tool may have others
    failed = (run for run in runs if run.get("exit_code", 0) not in known)
    return list(
        dict.fromkeys(f"`{run['command']}` had exit code {run['exit_code']}" for run in failed)
    )


def _state(job: Json) -> str:
    ports = "".join(f", {url}" for url in job.get("ports", {}).values())
    return f"running{ports}" if job.get("running") else f"exit code {job['exit_code']}"


def _more(fields: Json) -> Iterator[str]:
    if "next_offset" in fields:
        yield f"warning: Cut here. For the rest, use offset={fields.pop('next_offset')}."


def _job(fields: Json) -> Iterator[str]:
    """Whoever asks after a job wants to hear that it ended well, too."""
    has_ended_well = fields.get("exit_code") == 0
    yield from _command(fields)
    if has_ended_well:
        yield "It has ended, with exit code 0."


# By name, since that is all that a stored result says of its tool.
WORDINGS: dict[str, Wording] = {
    "Read": _read,
    "Write": _write,
    "Edit": _edit,
    "apply_patch": _patch,
    "NotebookEdit": _notebook_edit,
    "Glob": _found,
    "Grep": _found,
    "search_code": _hits,
    "WebFetch": _page,
    "Bash": _command,
    "Jobs": _job,
}
