"""Cuts a text into regions, by its layout alone, and ranks them by the words of a request."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence

STEM_LETTERS = 5  # words that begin alike count as one, in any language
HEADING_WEIGHT = 2  # of a word in a region's first lines
LEFT_OUT = "[...]"
WORD_PART = re.compile(r"[A-Z]+(?![a-z])|[^\W_][^\W_A-Z]*")


def terms_in(text: str) -> set[str]:
    """Names such as page_count, whole and in parts."""
    names = {name.lower() for name in re.findall(r"\w+", text)}
    return names | {part.lower()[:STEM_LETTERS] for part in WORD_PART.findall(text)}


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def size_of(lines: Sequence[str], region: range) -> int:
    return sum(len(lines[number]) + 1 for number in region)


def regions_of(lines: Sequence[str], most: int) -> Iterator[range]:
    """In order, with no gap. Each has at most `most` characters, or is one line."""
    waiting = [range(len(lines))]
    while waiting:
        region = waiting.pop()
        cuts = _best_cuts(lines, region) if size_of(lines, region) > most else []
        if cuts:
            ends = [*cuts, region.stop]
            waiting += reversed(list(map(range, [region.start, *cuts], ends)))
        else:
            yield region


def _best_cuts(lines: Sequence[str], region: range) -> list[int]:
    """After blank lines if there are any, and where the text is least indented."""
    ranks = {
        number: (bool(lines[number - 1].strip()), len(indent_of(lines[number])))
        for number in region[1:]
        if re.search(r"\w", lines[number])  # a closing bracket begins nothing
    }
    best = min(ranks.values(), default=None)
    return [number for number, rank in ranks.items() if rank == best] or list(region[1:])


def ranked(lines: Sequence[str], regions: Sequence[range], request: str) -> list[range]:
    """The best first. A word counts for more the fewer regions have it."""
    wanted = terms_in(request)
    found = [wanted & terms_in("\n".join(lines[r.start : r.stop])) for r in regions]
    counts = Counter(term for terms in found for term in terms)
    scores = {}
    for region, terms in zip(regions, found, strict=True):
        heading = terms_in(lines[region.start])
        scores[region] = sum(
            math.log(1 + len(regions) / counts[term]) * (HEADING_WEIGHT if term in heading else 1)
            for term in terms
        )
    return sorted(regions, key=lambda region: -scores[region])


def excerpt(text: str, request: str, room: int) -> str:
    """All of a short text, or else the regions that bear most on the request, in their order."""
    if len(text) <= room:
        return text
    lines = [line[: room // 3] for line in text.split("\n")]
    kept = []
    for region in ranked(lines, list(regions_of(lines, room // 2)), request):
        if (room := room - size_of(lines, region) - len(LEFT_OUT)) < 0:
            break
        kept.append(region)
    shown, end = [], 0
    for region in sorted(kept, key=lambda region: region.start):
        shown += [LEFT_OUT] * (region.start > end) + lines[region.start : region.stop]
        end = region.stop
    return "\n".join(shown + [LEFT_OUT] * (end < len(lines)))
