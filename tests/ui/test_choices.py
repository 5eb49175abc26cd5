import pytest

from sayso.ui.choices import Choice
from sayso.ui.frontend import Frontend

CHOICES = [Choice("Fix the parser", "in 2 files"), Choice("Fix the docs", "Typos"), Choice("Tests")]


@pytest.mark.parametrize(
    ("typed", "chosen"),
    [
        (["2"], 1),
        (["TYPO fix"], 1),
        (["fix", "1"], 0),
        (["9", "nothing", ""], None),
        ([None], None),
    ],
)
async def test_a_number_chooses_and_words_narrow_the_list(typed, chosen):
    class Typist(Frontend):
        async def ask(self, question, about=""):
            return typed.pop(0)

    assert await Typist().choose("Which?", CHOICES) == chosen and typed == []
