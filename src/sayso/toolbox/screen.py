"""Makes a program's output read as a terminal would have left it."""

import re

_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-B])"
)
_CURSOR_UP = re.compile(r"\x1b\[([0-9]{0,3})[AF]")
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")


def as_on_screen(output: str) -> str:
    """Without colours, and with only the last frame of a line that was drawn again and again."""
    text = _TERMINAL_CODE.sub("", _TO_LINE_START.sub("\r", _without_redrawn_lines(output)))
    if "\r" not in text:
        return text
    return "\n".join(map(_last_frame, text.split("\n")))


def _without_redrawn_lines(output: str) -> str:
    """A display of several lines moves the cursor up, and draws them again."""
    first, *rest = _CURSOR_UP.split(output)
    lines = first.split("\n")
    for count, text in zip(rest[::2], rest[1::2], strict=True):
        lines[-1 - int(count or 1) :] = text.split("\n")
    return "\n".join(lines)


def _last_frame(line: str) -> str:
    frames = [frame for frame in line.split("\r") if frame.strip()] or [line.rstrip("\r")]
    return frames[-1] + ("\r" if line.endswith("\r") and line.count("\r") == 1 else "")  # CRLF
