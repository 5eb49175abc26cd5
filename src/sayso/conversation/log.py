"""A conversation's file: JSON Lines, appended to and never rewritten."""

import fcntl
import json
import os
import re
import secrets
import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import (
    Any,
    Literal,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
    is_typeddict,
)

from sayso.conversation.places import agent_state
from sayso.events import Answer, Message, Notice, Stored, ToolCall, Usage
from sayso.protocol import Approval, Json, ToolSpec, UsageError, as_json
from sayso.settings import Settings
from sayso.storage import append_line, check_format, open_for_append, writing

Record = TypeVar("Record")

FORMAT = 2  # it only adds kinds of event, and fields with defaults, so format 1 reads as it stands
WHOLE_ID = re.compile(r"[0-9a-f]{12}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # ours, or a UUID
EVENT_TYPES = {kind.type: kind for kind in get_args(Stored)}
NESTED: dict[str, Callable[[Any], object]] = {
    "call": lambda fields: ToolCall(**fields),
    "calls": lambda calls: tuple(ToolCall(**fields) for fields in calls),
    "refused": lambda calls: tuple(ToolCall(**fields) for fields in calls),
    "changed": tuple,
    "tools": lambda tools: tuple(map(ToolSpec.from_json, tools)),
    "undone_turns": tuple,
    "usage": lambda fields: Usage(**fields),
    "approval": Approval.from_json,
    "answer": lambda value: Answer(**value) if isinstance(value, dict) else value,
}


class OpenElsewhere(UsageError):
    """Another sayso holds the conversation's lock."""


class Log:
    """The file appears with its first event, and one process at a time writes to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.id = path.stem
        self._descriptor: int | None = None

    @classmethod
    def new(cls, settings: Settings) -> "Log":
        return cls.new_in(folder_of(settings))

    @classmethod
    def new_in(cls, folder: Path) -> "Log":
        return cls(folder / f"{secrets.token_hex(6)}.jsonl")

    def claim(self) -> int:
        if self._descriptor is None:
            descriptor = open_for_append(self.path)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                raise OpenElsewhere(
                    f"Conversation {self.id} is open elsewhere. Close it there, or add --fork."
                ) from None
            self._descriptor = descriptor
            self._release = weakref.finalize(self, os.close, descriptor)  # a dropped Agent's too
            if not os.fstat(descriptor).st_size:
                self._write({"type": "header", "format": FORMAT})
        return self._descriptor

    def append(self, event: Stored) -> None:
        self._write(vars(event))

    def close(self) -> None:
        if self._descriptor is not None:
            self._release()
            self._descriptor = None

    def timed_events(self) -> Iterator[tuple[float, Stored]]:
        """Each whole event, with its time. A damaged line gives a Notice in its place."""
        at = 0.0
        with self.path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    record = json.loads(line)
                    if record["type"] == "header":
                        check_format(self.path, record, FORMAT)
                        continue
                    at, event = float(record.pop("at")), _decode(record)
                except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
                    event = Damaged(f"Line {number} of {self.path} is damaged, and was skipped.")
                yield at, event

    def events(self) -> Iterator[Stored]:
        return (event for _, event in self.timed_events())

    def require_readable(self) -> None:
        """Refuse a log whose damage has left nothing that was said. It is not written to."""
        is_damaged = not self.path.stat().st_size
        for event in self.events():
            if isinstance(event, Message):
                return
            is_damaged = is_damaged or isinstance(event, Damaged)
        if is_damaged:
            raise UsageError(
                f"Conversation {self.id} is damaged: no message in {self.path} can be read. "
                "Restore or remove that file, or choose another from `sayso sessions`."
            )

    def _write(self, record: Json) -> None:
        descriptor = self.claim()
        with writing(self.path):
            append_line(descriptor, as_json(record | {"at": round(time.time(), 3)}))


class Damaged(Notice):
    """Stands for a line that could not be read."""


def folder_of(settings: Settings) -> Path:
    return agent_state(settings) / "conversations"


def recent_logs(settings: Settings, warn: Callable[[str], None] = lambda text: None) -> list[Log]:
    """This workspace's conversations, the last used first. `warn` hears of what is no file."""
    used = {}
    for path in folder_of(settings).glob("*.jsonl"):
        if os.path.isfile(path):
            used[path] = path.stat().st_mtime_ns
        else:
            warn(f"{path} is not a conversation, or is a link to nothing. Remove it.")
    return [Log(path) for path in sorted(used, key=used.__getitem__, reverse=True)]


def find_log(settings: Settings, wanted: str = "") -> Log:
    """The conversation whose id starts with `wanted`, or with none, the last one."""
    wanted = wanted.strip().lower()
    found = [log for log in recent_logs(settings) if log.id.startswith(wanted)]
    if wanted and len(found) > 1:
        raise UsageError(f"{len(found)} conversations start with {wanted!r}. Give more of the id.")
    if not found:
        which = f"conversation {wanted!r}" if wanted else "earlier conversation"
        raise UsageError(f"This folder has no {which}. `sayso sessions` lists what it has.")
    return found[0]


def new_log(settings: Settings, chosen_id: str | None) -> Log:
    """For a new conversation, whose id a script may choose."""
    if chosen_id is None:
        return Log.new(settings)
    if not WHOLE_ID.fullmatch(name := chosen_id.strip().lower()):
        raise UsageError(f"--session-id is {chosen_id!r:.100}. It must be a UUID, as from uuidgen.")
    if exact_log(settings, name):
        raise UsageError(f"Conversation {name} exists already. To go on with it, use -r {name}.")
    return Log(folder_of(settings) / f"{name}.jsonl")


def exact_log(settings: Settings, whole_id: str) -> Log | None:
    """For programs, which must not land in another conversation through part of an id."""
    path = folder_of(settings) / f"{whole_id}.jsonl"
    return Log(path) if WHOLE_ID.fullmatch(whole_id) and path.is_file() else None


def _decode(record: Json) -> Stored:
    for name in record.keys() & NESTED.keys():
        record[name] = NESTED[name](record[name])
    event: Stored = _checked(EVENT_TYPES[record["type"]](**record))
    return event


def _checked(record: Record) -> Record:
    """A null, or a value of another type, would fail far from here, and at every resume."""
    for name, kinds in _field_types(cast(Any, type(record))).items():
        if not isinstance(value := getattr(record, name), kinds):
            raise TypeError(name)
        for part in value if isinstance(value, tuple) else (value,):
            if is_dataclass(part):
                _checked(part)
    return record


@cache
def _field_types(kind: type) -> dict[str, tuple[type, ...]]:
    return {name: _plain_types(hint) for name, hint in get_type_hints(kind).items()}


def _plain_types(hint: Any) -> tuple[type, ...]:
    origin = get_origin(hint) or hint
    if origin in (Union, UnionType):
        return tuple(kind for choice in get_args(hint) for kind in _plain_types(choice))
    if origin is Literal:
        return (str,)
    if origin is Any or is_typeddict(origin) or not isinstance(origin, type):
        return (object,)
    return {int: (int, float), float: (int, float), tuple: (tuple, list)}.get(origin, (origin,))
