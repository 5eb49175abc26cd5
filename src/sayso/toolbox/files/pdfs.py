"""A PDF's text, by pages. It is parsed in a process of its own, which a time limit can end."""

import io
import json
import re
import subprocess
import sys

from sayso.protocol import Json
from sayso.toolbox.cuts import both_ends
from sayso.workspace.call import ToolError

MAX_PAGES = 20  # of one call
SECONDS = 30
NO_TEXT = "(This page has no text. It may be a scan: make an image of it, and Read that.)"
_PAGES = re.compile(r"\s*(\d{1,6})\s*(-\s*(\d{0,6}))?\s*")


def read_pdf(data: bytes, pages: str, room: int) -> Json:
    wanted = _PAGES.fullmatch(pages or "1-")
    first = int(wanted[1]) if wanted else 0
    last = int(wanted[3] or sys.maxsize) if wanted and wanted[2] else first
    if not 0 < first <= last:
        raise ToolError(f"pages is {pages!r:.40}. Give one page or one range, like 3 or 1-5.")
    count, texts = _extract(data, first, min(last, first + MAX_PAGES - 1))
    if not texts:
        raise ToolError(f"The PDF ends at page {count}. Use pages up to that.")
    shown: list[str] = []
    for number, text in enumerate(texts, first):
        if shown and len(text) > room:
            break
        shown.append(f"[page {number} of {count}]\n{both_ends(text.strip(), room) or NO_TEXT}")
        room -= len(text)
    result = {"content": "\n".join(shown)}
    if (following := first + len(shown)) <= min(last, count):
        result["note"] = f'For more, use pages="{following}-{min(last, count)}".'
    return result


def _extract(data: bytes, first: int, last: int) -> tuple[int, list[str]]:
    """How many pages there are, and the text of those that were asked for."""
    program = [sys.executable, "-P", "-m", __name__, str(first), str(last)]
    try:
        done = subprocess.run(program, input=data, capture_output=True, timeout=SECONDS)
    except subprocess.TimeoutExpired:
        raise ToolError(f"The PDF took over {SECONDS} s to read. Ask for fewer pages.") from None
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].rpartition(": ")[2]
        raise ToolError(f"The PDF is damaged or locked ({cause:.200}). Ask for another copy.")
    count, texts = json.loads(done.stdout)
    return count, texts


def _print_pages(first: int, last: int) -> None:
    from pypdf import PdfReader

    pages = PdfReader(io.BytesIO(sys.stdin.buffer.read())).pages
    texts = [
        page.extract_text().encode(errors="replace").decode() for page in pages[first - 1 : last]
    ]
    print(json.dumps([len(pages), texts]))


if __name__ == "__main__":
    _print_pages(*map(int, sys.argv[1:]))
