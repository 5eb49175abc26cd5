"""Matches a query word for word, as an error message is matched to the line that raises it."""

import re

from sayso.toolbox.keywords import keywords, words_in

MAX_PHRASE_WORDS = 40
MESSAGE = re.compile(r"(?im)^ *(?:[\w.]*(?:error|exception)|panic|fatal): +(\S.*)")
VALUE = re.compile(r"""(?<!\w)(["'`])[^\s"'`]*\1(?!\w)|(?<!\S)\S*[\d/]\S*""")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[-+#.\d]*[a-z]|\{[^{}\s]*\}|\\[nt]")
QUOTATION = re.compile(r"""(?<!\w)(["'`])(\w[^\s"`]* [^"`]{1,300}?)\1(?!\w)""")
CODE_LIKE = re.compile(r"_|\w[.:]+\w|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")
LITERAL = re.compile(r"""(["'`])((?:(?!\1)[^\n\\]|\\.){0,400}+)\1""")
MIN_PIECE_WORDS = 3
MAX_IDENTIFIERS = 5
RAISING = re.compile(r"(?<![a-z\d])(?:raise|throw|panic|errorf|errors\.new|err|fail)(?![a-z\d])")

# As shares of the best score that words alone earned.
THE_WORDING = 4.0  # it stands here word for word,
RAISES = 1.25  # a factor: this code throws it, rather than quotes it
AN_IDENTIFIER = 0.5  # the query's identifiers stand here
PIECES = 4.0  # times the share of its words that this code's string literals spell out


class QueryWording:
    """The phrases of a query that code may hold word for word."""

    def __init__(self, query: str) -> None:
        # Of a traceback, the source holds only the message.
        self.text = [query, *MESSAGE.findall(query)][-1]
        template = VALUE.sub(" ", self.text)
        has_values = template != self.text and len(_words(template)) > 2
        self._template = template if has_values else ""
        self._is_message = has_values or self.text != query
        quotation = QUOTATION.search(self.text)
        texts = (self.text, quotation[2] if quotation else "")
        self._phrases = [text for text in texts if 1 < len(words_in(text)) <= MAX_PHRASE_WORDS]
        tokens = re.findall(r"\w{3,}", self.text)
        self._identifiers = list(filter(CODE_LIKE.search, tokens))[:MAX_IDENTIFIERS]
        self._spoken = _spaced(words_in(self.text.lower()))
        forms = (_words(text)[:MAX_PHRASE_WORDS] for text in (*self._phrases, self._template))
        self._forms = [words for words in forms if len(words) > 1]

    def lookups(self) -> list[list[str]]:
        """Searches of the index that may find the wording, each for any of its phrases."""
        words = words_in(self.text)[:MAX_PHRASE_WORDS] if self._is_message else []
        # Of a message, the code may hold no more than a few words in a row.
        starts = range(len(words) - MIN_PIECE_WORDS + 1)
        pieces = [" ".join(words[start : start + MIN_PIECE_WORDS]) for start in starts]
        whole = [[phrase] for phrase in (*self._phrases, *self._identifiers)]
        return list(filter(None, [*whole, pieces, keywords(self._template)[:MAX_PHRASE_WORDS]]))

    def gain(self, text: str) -> float:
        if self._spoken.count(" ") < 3:
            return 0.0
        lowered = text.lower()
        # Cutting a text into words is slow, and few texts have even the letters of a whole form.
        forms = [words for words in self._forms if all(word in lowered for word in words)]
        held = _spaced(_words(text)) if forms else ""
        is_whole = any(_spaced(words) in held for words in forms)
        gain = THE_WORDING if is_whole else min(THE_WORDING, PIECES * self._share_in_pieces(text))
        if gain and RAISING.search(lowered):
            gain *= RAISES
        present = sum(identifier in text for identifier in self._identifiers)
        return gain + AN_IDENTIFIER * present / (len(self._identifiers) or 1)

    def _share_in_pieces(self, text: str) -> float:
        """A message is often put together from literals, with values between them."""
        literals = (found[2].lower() for found in LITERAL.finditer(text) if " " in found[2])
        pieces = {
            _spaced(words_in(piece)) for each in literals for piece in PLACEHOLDER.split(each)
        }
        found = [piece.split() for piece in pieces if piece in self._spoken]
        if sum(len(piece) for piece in found if len(piece) > 1) < MIN_PIECE_WORDS:
            return 0.0
        return sum(map(len, found)) / len(self._spoken.split())


def _words(text: str) -> list[str]:
    return words_in(PLACEHOLDER.sub(" ", text.lower()))


def _spaced(words: list[str]) -> str:
    """With a space at each end, so that `in` finds whole words only."""
    return f" {' '.join(words)} "
