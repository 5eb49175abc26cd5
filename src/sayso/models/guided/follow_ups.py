"""Makes a request that leans on the one before, such as "And in Rome?", stand on its own.

Asked to rewrite it, a small model copies the old request. So the new words are put in by code, and
the model says only which argument they replace.
"""

import re
from collections.abc import Sequence

from sayso.events import ToolCall
from sayso.models.guided.asking import FewShotPrompt
from sayso.models.guided.menu import ToolMenu, overlap
from sayso.models.guided.turns import Exchange
from sayso.models.guided.words import LEAD, stems

LEANS_BACK = re.compile(
    rf"^\W*(?:(?:ok|okay|thanks|great|now|also)\W+)*(?:and|{LEAD}|what about|how about)\b"
    rf"|\b(?:same|again|instead|this time|(?:that|(?<!is )it) {LEAD})\b|\b(?:too|as well)\W*$",
    re.IGNORECASE,
)
REPEATS = re.compile(r"\b(?:same|again)\b", re.IGNORECASE)
POINTS_BACK = re.compile(
    rf"(\W*(?:(?:and|now|please) )*(\w+) )(?:that|it)(?= {LEAD} )", re.IGNORECASE
)
LINKS = stems("again also great instead now ok okay question same thing time too try well")
MAX_LINKS = 4  # follow-ups in a row
MAX_ITEM_WORDS = 2
MAX_VALUE = 80


async def standalone(menu: ToolMenu, exchanges: Sequence[Exchange], room: int = MAX_LINKS) -> str:
    """The last of the user's requests, complete."""
    request = exchanges[-1].request
    if len(exchanges) < 2 or not room or not LEANS_BACK.search(request):
        return request
    previous = exchanges[-2]
    if not previous.made:
        return request
    call, _ = previous.made[-1]
    lead, news = _new_words(request, stems(call.name))
    items = re.split(r",| and ", news)
    names_a_tool = "." not in news and any(overlap(tool, news) for tool in menu.tools)
    if not names_a_tool and all(len(item.split()) <= MAX_ITEM_WORDS for item in items):
        before = await standalone(menu, exchanges[:-1], room - 1)
        if not news:
            return before if REPEATS.search(request) else request
        if old := await _replaced_by(menu, items[0], previous, before):
            return re.sub(old, lambda _: news, before, count=1)
        return f"{before.rstrip('?.! ')} {lead} {news}" if lead else request
    pointing = POINTS_BACK.match(request)
    if pointing and stems(pointing[2]) and re.fullmatch(rf".{{1,{MAX_VALUE}}}", previous.answer):
        return f'{pointing[1]}"{previous.answer}"{request[pointing.end() :]}'
    return request


def _new_words(request: str, known: frozenset[str]) -> tuple[str, str]:
    """The word that leads to what is new, and what is new: ("in", "Rome and Oslo")."""
    words = re.sub(r"^thanks\b", "", request, flags=re.IGNORECASE).split()
    new = [i for i, word in enumerate(words) if stems(word) - LINKS - known or word[0].isdigit()]
    if not new:
        return "", ""
    lead = re.search(rf"\b{LEAD}$", " ".join(words[: new[0]]).lower())
    news = " ".join(words[new[0] : new[-1] + 1]).rstrip("?.!,")
    return lead[0] if lead else "", re.sub(rf" and {LEAD} ", " and ", news)


async def _replaced_by(menu: ToolMenu, item: str, previous: Exchange, before: str) -> str:
    """A pattern for the words of the earlier request that the new item takes the place of."""
    name = previous.made[-1][0].name
    calls = [call for call, _ in previous.made if call.name == name]
    olds = {
        parameter: pattern
        for parameter, value in calls[-1].arguments.items()
        if ("." in str(value)) == ("." in item)  # a file's name gives way only to another
        and re.search(pattern := _pattern_of(calls, parameter), before)
    }
    if not olds:
        return ""
    examples = [e.arguments for tool in menu.tools if tool.name == name for e in tool.examples]
    prompt = FewShotPrompt(
        f"Say which argument of {name} the value is for.",
        [
            (str(arguments[parameter]), {"argument": parameter})
            for arguments in [*examples, calls[-1].arguments]
            for parameter in olds
            if parameter in arguments
        ],
        lasting=False,
    )
    return olds[await menu.asker.pick(prompt, item, "argument", list(olds))]


def _pattern_of(calls: Sequence[ToolCall], parameter: str) -> str:
    """One call's value or, where the request listed several, the whole list."""
    values = dict.fromkeys(str(call.arguments.get(parameter)).strip() for call in calls)
    return r"(?<!\w)" + r"\W+(?:\w+ ){,2}".join(map(re.escape, values)) + r"(?!\w)"
