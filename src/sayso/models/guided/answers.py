"""The words of the reply. A value or an error is passed on as it is; the model words the rest."""

import re
from collections.abc import Sequence

from sayso.events import TextDelta
from sayso.models.guided.asking import Asker, FewShotPrompt
from sayso.models.guided.chain import FinishedCall, failure, lone_value
from sayso.models.guided.turns import Exchange
from sayso.models.guided.words import stems
from sayso.models.wire.transport import compact

REPORT = FewShotPrompt(
    "Answer the request briefly, using only what the tool gave.",
    [
        (
            "move gave:\nto: old/a.png\nmoved: true\n\nRequest: Put a.png in the old folder",
            "I moved a.png to old/a.png.",
        ),
        (
            "stock gave:\npens: 4\ncups: 9\n\nRequest: How many cups and plates are left?",
            "There are 9 cups. It does not say how many plates there are.",
        ),
    ],
)
CHAT = "You are sayso, an assistant in the user's terminal. Answer briefly."
MAX_TOKENS = 250
MAX_FACTS = 1600  # characters; a laptop reads about a hundred a second
MAX_LINE = 400
MAX_ITEMS = 50
MAX_VALUE = 300


async def report(asker: Asker, request: str, outcomes: Sequence[FinishedCall]) -> str:
    parts: list[str] = []
    for outcome in outcomes:
        others = [other.arguments for other in outcomes if other is not outcome]
        own = [str(v) for name, v in outcome.arguments.items() if any(o[name] != v for o in others)]
        label = "\n" * bool(parts) + "".join(f"{value}: " for value in own)
        parts += [say(asker, label), await _report_one(asker, request, outcome)]
    return "".join(parts)


async def chat(asker: Asker, exchanges: Sequence[Exchange]) -> str:
    """A reply that needs no tool. It sees the last two exchanges, and the request's context."""
    *earlier, now = exchanges[-3:]
    history = [(e.request[:MAX_LINE], e.answer[:MAX_LINE]) for e in earlier if e.answer]
    context = excerpt("\n".join(reversed(now.context)), now.request)
    question = f"{context}\n\n{now.request}".lstrip()
    return await asker.write(FewShotPrompt(CHAT, history, lasting=False), question, MAX_TOKENS)


def say(asker: Asker, text: str) -> str:
    if text:
        asker.emit(TextDelta(text))
    return text


async def _report_one(asker: Asker, request: str, outcome: FinishedCall) -> str:
    if outcome.result.status != "ok":
        return say(asker, failure(outcome))
    match lone_value(outcome):
        case []:
            return say(asker, f"{outcome.tool.name} found nothing.")
        case list(items) if all(isinstance(item, str) for item in items):
            more = [f"... and {len(items) - MAX_ITEMS} more"] if len(items) > MAX_ITEMS else []
            return say(asker, "\n".join(items[:MAX_ITEMS] + more))
        case bool():
            pass
        case str() | int() | float() as value if re.fullmatch(
            rf"[^\n\t]{{1,{MAX_VALUE}}}", str(value)
        ):
            return say(asker, str(value))
    result = {name: value for name, value in outcome.result.result.items() if name != "image"}
    facts = excerpt("\n".join(_lines(result)), request)
    question = f"{outcome.tool.name} gave:\n{facts}\n\nRequest: {request}"
    text = await asker.write(REPORT, question, MAX_TOKENS)
    # A short field with a link is a source or a credit, and a small model would drop it.
    links = [
        v for v in result.values() if re.fullmatch(r"[^\n{\[]{,120}https?://\S+[^\n]{,60}", str(v))
    ]
    return text + say(asker, "".join(f"\n{link}" for link in links if link not in text))


def _lines(result: dict[str, object]) -> list[str]:
    lines = []
    for name, value in result.items():
        if isinstance(value, list):
            lines += [f"{name}:", *(v if isinstance(v, str) else compact(v) for v in value)]
        else:
            text = value if isinstance(value, str) else compact(value)
            lines.append(f"{name}:\n{text}" if "\n" in text else f"{name}: {text}")
    return lines


def excerpt(text: str, request: str) -> str:
    """The lines that share most words with the request, and their neighbours, in their order."""
    if len(text) <= MAX_FACTS:
        return text
    lines = [
        line[start : start + MAX_LINE]
        for line in text.splitlines()
        for start in range(0, len(line), MAX_LINE)
    ]
    wanted = stems(request)
    shared = [stems(line) & wanted for line in lines]
    rarity = {word: 1 / (1 + sum(word in words for words in shared)) for word in wanted}
    scores = [0.0, *(sum(rarity[word] for word in words) for words in shared), 0.0]
    kept, room = set(), MAX_FACTS
    for index in sorted(range(len(lines)), key=lambda i: -sum(scores[i : i + 3]) - scores[i + 1]):
        if (room := room - len(lines[index]) - 1) < 0:
            break
        kept.add(index)
    return "\n".join([*(lines[index] for index in sorted(kept)), "[The rest is left out.]"])
