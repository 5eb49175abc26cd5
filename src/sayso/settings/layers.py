"""Collects what files of settings say, and each thing in them that sayso does not follow."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from sayso.protocol import Effect, UsageError
from sayso.settings import rules, values
from sayso.settings.options import OPTIONS, SettingValue
from sayso.settings.unused import Unused

NO_SUCH_SETTING = "sayso has no such setting"
# Keys under which people put rules that forbid, when they miss the right one.
LIKE_DENY = re.compile(r"den[yi]\w{0,6}|denny|ask|block(ed)?|forbid(den)?|disallow\w*", re.I)
LIKE_A_RULE = re.compile(r"([A-Z][A-Za-z]+|mcp__[\w*-]+)(\(.*)?", re.DOTALL)


@dataclass
class SettingsLayer:
    """The values of one layer of settings, the strongest first, and what was passed over."""

    values: list[SettingValue] = field(default_factory=list)
    unused: list[Unused] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def parse(self, name: str, raw: object, source: str) -> None:
        """Add a value as it was written in one of sayso's own places, where a slip is an error."""
        if raw is None or (isinstance(raw, str) and not raw.strip()):
            return
        parse = OPTIONS[name].parse
        try:
            value = parse(raw)
        except ValueError as expected:
            is_private = parse is values.key or isinstance(raw, dict)
            shown = "not valid" if is_private else f"{raw!r:.200}"
            raise UsageError(f"{source} is {shown}. It must be {expected}.") from None
        self.values.append(SettingValue(name, value, source))
        for text in value if name in ("deny", "ask") else ():
            if expected_form := rules.why_unclear(text):
                self._ask_in_place_of(text, source, expected_form)

    def add(self, name: str, value: object, source: str) -> None:
        """Add a parsed value that the first release did not read."""
        self.values.append(SettingValue(name, value, source, newly_read=True))

    def add_limits(self, effect: Effect, raw: object, source: str) -> None:
        """Add deny or ask rules. One that is unclear makes its whole tool ask."""
        clear = []
        for text in raw if isinstance(raw, list) else [raw]:
            if expected_form := rules.why_unclear(text):
                self._ask_in_place_of(text, source, expected_form)
            else:
                clear.append(str(text).strip())
        self.add(effect, tuple(clear), source)

    def ask_about_everything(self, problem: str, source: str) -> None:
        """For a part of a file that may forbid something, and cannot be read."""
        self.add("ask", ("*",), f"{source}, which cannot be read")
        self.notices.append(f"{problem} It may forbid something, so every call asks until then.")

    def pass_over(self, key: str, raw: object, path: Path, reason: str = NO_SUCH_SETTING) -> None:
        """Name an unknown key. If it seems to hold deny rules, the calls that they cover ask."""
        if isinstance(raw, dict) and raw and key.count(".") < 2 and _may_hold_rules(raw):
            for inner, value in raw.items():
                self.pass_over(f"{key}.{inner}", value, path, reason)
            return
        listed = raw if isinstance(raw, list) else [raw]
        texts = [text for text in listed if isinstance(text, str) and LIKE_A_RULE.fullmatch(text)]
        if texts and LIKE_DENY.fullmatch(key.rpartition(".")[2]):
            self.add_limits("ask", texts, f"{key} in {path}")
            reason = "Rules that forbid go under permissions.deny. Until then, these calls ask"
        self.unused.append(Unused("setting", key, path, reason))

    def _ask_in_place_of(self, text: object, source: str, expected_form: str) -> None:
        tool = rules.whole_tool(text)
        self.add("ask", (tool,), f"{source}, in place of {text!r:.100}")
        calls = "every call" if tool == "*" else f"every call of {tool}"
        self.notices.append(
            f"The rule {text!r:.200} ({source}) is not understood, so {calls} asks. "
            f"It must be {expected_form}."
        )


def _may_hold_rules(table: dict[str, object]) -> bool:
    return any(LIKE_DENY.fullmatch(key) for key in table)
