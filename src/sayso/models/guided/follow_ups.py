"""Makes a request that leans on an earlier one, such as "And in Rome?", stand on its own."""

import re
from collections.abc import Sequence

from sayso.models.guided.asking import Asker, Lesson

LEANS_BACK = re.compile(
    r"^\W*((ok|okay|thanks|great)\W+)?(and|now in|now for|in \w+\W*$|what about|how about)\b"
    r"|\b(same|again|instead|as well|too|that (in|into|to)|(say|translate|put) (it|that))\b",
    re.IGNORECASE,
)
MAX_WORDS = 16
MAX_LINKS = 4
LESSON = Lesson(
    "Rewrite the follow-up as one complete request.",
    [
        (f"Before: {before}\nFollow-up: {now}", {"request": whole})
        for before, now, whole in (
            ("How tall is Everest, in feet?", "And in metres?", "How tall is Everest, in metres?"),
            (
                "When is the next train to Leeds?",
                "Do the same for York and Hull.",
                "When is the next train to York and Hull?",
            ),
            (
                "What does a stamp cost?",
                "Give me that in euros.",
                "What does a stamp cost, in euros?",
            ),
            ("Count the rows in a.csv.", "What about the columns?", "Count the columns in a.csv."),
        )
    ],
)


async def standalone(asker: Asker, requests: Sequence[str], links: int = MAX_LINKS) -> str:
    """The last of the user's requests, complete."""
    *earlier, request = requests
    if not (earlier and links and len(request.split()) <= MAX_WORDS and LEANS_BACK.search(request)):
        return request
    before = await standalone(asker, earlier, links - 1)
    question = f"Before: {before:.400}\nFollow-up: {request}"
    answer = await asker.ask(LESSON, question, {"request": {"type": "string"}}, ["request"], 200)
    return str(answer["request"])
