"""Matches a query word for word, as an error message is matched to the line that raises it."""

import re
from itertools import pairwise

from sayso.toolbox.keywords import words_in

MAX_PHRASE_WORDS = 40
MESSAGE = re.compile(r"(?im)^ *(?:[\w.]*(?:error|exception)|panic|fatal): +(\S.*)")
VALUE = re.compile(r"""(?<!\w)(["'`])[^\s"'`]*\1(?!\w)|(?<!\S)\S*[\d/]\S*""")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-+#.\d]*[a-z]|\{[^{}\s]*\}")
QUOTATION = re.compile(r"""(?<!\w)(["'`])(\w[^\s"`]* [^"`]{1,300}?)\1(?!\w)""")
RAISING = (" raise ", " throw ", " panic ", " errorf ", " errors new ", " err ")

# As shares of the best score that words alone earned.
THE_WORDING = 4.0  # it stands here word for word,
RAISES = 1.0  # and this code throws it, rather than quotes it
WORD_ORDER = 1.5  # times the square of the share of its word pairs that stand here


class QueryWording:
    """The phrases of a query that code may hold word for word."""

    def __init__(self, query: str) -> None:
        # Of a traceback, the source holds only the message.
        self.text = [query, *MESSAGE.findall(query)][-1]
        template = VALUE.sub(" ", self.text)
        self.template = template if template != self.text and len(_words(template)) > 2 else ""
        quotation = QUOTATION.search(self.text)
        texts = (self.text, quotation[2] if quotation else "")
        self.phrases = [text for text in texts if 1 < len(words_in(text)) <= MAX_PHRASE_WORDS]
        self._forms = [_words(text)[:MAX_PHRASE_WORDS] for text in (*self.phrases, self.template)]

    def gain(self, text: str) -> float:
        if not self.phrases:
            return 0.0
        held = f" {' '.join(_words(text))} "
        return max((_gain(words, held) for words in self._forms if len(words) > 1), default=0.0)


def _words(text: str) -> list[str]:
    return words_in(PLACEHOLDER.sub(" ", text.lower()))


def _gain(words: list[str], held: str) -> float:
    if f" {' '.join(words)} " in held:
        raises = any(verb in held for verb in RAISING)
        return THE_WORDING + RAISES if raises else THE_WORDING
    pairs = sum(f" {first} {second} " in held for first, second in pairwise(words))
    return WORD_ORDER * (pairs / (len(words) - 1)) ** 2
