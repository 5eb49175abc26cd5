"""What a request's own words show, with no model asked. The word lists are English."""

import re

from sayso.protocol import ToolSpec
from sayso.protocol.text import STOP_WORDS

# With the words that frame a request, whatever it asks for.
FILLERS = STOP_WORDS.union(
    re.findall(
        r"\w+",
        """all am answer called get give just know let like many much need one reply right say
        some tell than use want whats""",
    )
)
NUMBER_WORDS = {
    word: str(number)
    for number, words in enumerate(
        (
            "zero no none rest",
            "one first single once ten hundred thousand million billion",
            "two second twice double pair both twenty",
            "three third thirty",
            "four fourth forty",
            "five fifth fifty half",
            "six sixth sixty",
            "seven seventh seventy",
            "eight eighth eighty",
            "nine ninth ninety",
        )
    )
    for word in words.split()
} | {"eleven": "11", "twelve": "12", "dozen": "12", "fifteen": "15"}
STEM_LETTERS = 6
LEAD = r"(?:in|into|to|for)"
QUOTED = re.compile(r"""(?<!\w)(?:"([^"]+)"|'(.+?)'|`([^`]+)`|“([^”]+)”|‘(.+?)’)(?!\w)""")
BETWEEN_ITEMS = rf",? and (?:{LEAD} )?|, "
ITEM = r"(?<![\w./-])[\w./-]*\w"
LIST = re.compile(
    rf"{ITEM}(?:, {ITEM})*,? and (?:{LEAD} )?{ITEM}(?=\W*$|[,?]| (?:{LEAD}|please)\b)"
)


def stems(text: str) -> frozenset[str]:
    """The words that carry meaning, cut so that "calculates" meets "calculation"."""
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())
    return frozenset(word.removesuffix("s")[:STEM_LETTERS] for word in words if word not in FILLERS)


def first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s+(?=[A-Z])|\n", text.strip(), maxsplit=1)[0][:200]


def vocabulary(tool: ToolSpec) -> frozenset[str]:
    """The words that point to a tool: not those that its examples pass as values."""
    about = [tool.name, first_sentence(tool.description), *(e.request for e in tool.examples)]
    values = [str(value) for example in tool.examples for value in example.arguments.values()]
    return stems(" ".join(about)) - stems(" ".join(values))


def digits(text: str) -> set[str]:
    """Each number's significant digits, which 5%, 0.05 and "five million" all share."""
    written = re.findall(r"\d+(?:\.\d+)?", f"{text} {re.sub(r'(?<=[0-9]),(?=[0-9])', '', text)}")
    spelled = [NUMBER_WORDS[w] for w in re.findall(r"[a-z]+", text.lower()) if w in NUMBER_WORDS]
    return {number.replace(".", "").strip("0") for number in written + spelled}


def quotations(text: str) -> list[str]:
    return ["".join(groups) for groups in QUOTED.findall(text)]


def spans(text: str) -> list[str]:
    """Every run of words, without the punctuation around it."""
    words = text.split()
    runs = (
        " ".join(words[start:end])
        for start in range(len(words))
        for end in range(start + 1, len(words) + 1)
    )
    bare = (run.lstrip("\"'`“‘@").rstrip("\"'`”’.,:;?!") for run in runs)
    return [span for span in dict.fromkeys([*quotations(text), *bare]) if span]


def lists(text: str) -> list[list[str]]:
    """The items of each list, such as "Rome, Oslo and Bern", that look like its last."""

    def look(item: str) -> tuple[bool, bool]:
        return item[0].isupper(), "." in item

    found = (re.split(BETWEEN_ITEMS, listed) for listed in LIST.findall(QUOTED.sub(";", text)))
    alike = ([i for i in items if stems(i) and look(i) == look(items[-1])] for items in found)
    return [items for items in alike if len(items) > 1]


def without(text: str, phrase: str) -> str:
    """The text less one phrase, and less the small word that led to it."""
    return re.sub(rf",?\s*(\b{LEAD}\s+)?(?<!\w){re.escape(phrase)}(?!\w)", "", text, count=1)


def unexplained(text: str, known: frozenset[str], used: str) -> str:
    """The words that are neither known nor used, each with the small word that leads to it."""
    words, known = text.split(), known | stems(used)
    kept = [
        bool(stems(word) - known) or any(n not in used for n in re.findall(r"\d+", word))
        for word in words
    ]
    return " ".join(
        word
        for word, keep, leads in zip(words, kept, [*kept[1:], False], strict=True)
        if keep or (leads and re.fullmatch(LEAD, word))
    )
