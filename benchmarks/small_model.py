"""Asks the embedded model everyday questions, through the real agent and tool server.

    uv run python benchmarks/small_model.py --questions 20

A question counts when the answer is right and came through the right tools.
"""

import argparse
import asyncio
import os
import tempfile
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sayso import Agent
from sayso.events import CallStarted, Event, TextDelta

FILES = {
    "docs/office.txt": "The office opens at 8.\nThe wifi password is otter-93.\n",
    "pets.md": "# Pets\n- Biscuit is a dog.\n- Mango is a parrot.\n",
    "src/shop.js": "const currency = 'EUR';\n",
    "src/cart.js": "// apply the voucher here\n",
    "logs/june.log": "voucher accepted\n",
}
WEEKDAY = datetime.now(UTC).weekday()
ENGLISH, SPANISH, FRENCH, GERMAN = (
    week[WEEKDAY]
    for week in (
        ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"),
        ("lunes", "martes", "miércoles", "jueves", "viernes", "sábado", "domingo"),
        ("lundi", "mardi", "mercredi", "jeudi", "vendredi", "samedi", "dimanche"),
        ("montag", "dienstag", "mittwoch", "donnerstag", "freitag", "samstag", "sonntag"),
    )
)
TODAY = "get_nanotime day_of_week_from_nanotime"


@dataclass(frozen=True)
class Question:
    text: str
    calls: str  # the tools, in order
    answer: tuple[str, ...] = ()  # all of these are in it
    writes: tuple[str, str] | None = None  # a file, and what it must then hold
    follows: bool = False  # asked in the same conversation as the one before


QUESTIONS = (
    Question("What's the Spanish word for hello?", "translate", ("hola",)),
    Question("In French, which day of the week is it?", f"{TODAY} translate", (FRENCH,)),
    Question(
        "Now the same in German and Spanish.",
        f"{TODAY} translate translate",
        (GERMAN, SPANISH),
        follows=True,
    ),
    Question(
        "How many nanoseconds have passed since the epoch?",
        "get_nanotime",
        (str(time.time_ns())[:4],),
    ),
    Question("How would you say flibbertigibbet in German?", "translate", ("no german",)),
    Question("Look in docs/office.txt: what is the wifi password?", "Read", ("otter-93",)),
    Question("What files mention voucher?", "Grep", ("cart.js", "june.log")),
    Question("Show me all the JavaScript files.", "Glob", ("shop.js", "cart.js")),
    Question(
        "Make a file called todo.txt that says call the bank",
        "Write",
        (),
        ("todo.txt", "call the bank"),
    ),
    Question("Which day of the week is it today?", TODAY, (ENGLISH,)),
    Question("How do you say today's weekday in German?", f"{TODAY} translate", (GERMAN,)),
    Question("Translate 'goodbye' to French.", "translate", ("au revoir",)),
    Question("What about Spanish?", "translate", ("adiós",), follows=True),
    Question("What is thanks in Klingon?", "translate", ("unsupported",)),
    Question("What kind of animal is Mango in pets.md?", "Read", ("parrot",)),
    Question("Which files match *.log?", "Glob", ("june.log",)),
    Question("Search the project's files for the word currency.", "Grep", ("shop.js",)),
    Question(
        'Create out/greeting.md with the text "Good evening".',
        "Write",
        (),
        ("out/greeting.md", "good evening"),
    ),
    Question("tell me what day it is in spanish", f"{TODAY} translate", (SPANISH,)),
    Question("What is Wednesday in German?", "translate", ("mittwoch",)),
)


def ask(agent: Agent, question: Question, folder: Path) -> bool:
    started, moments, calls = time.monotonic(), [], []

    def listen(event: Event) -> None:
        if isinstance(event, CallStarted | TextDelta):
            moments.append(time.monotonic() - started)
        if isinstance(event, CallStarted):
            calls.append(event.call.name)

    ended = asyncio.run(agent.run(question.text, listen))
    right = ended.status == "done" and calls == question.calls.split()
    right &= all(part in ended.answer.lower() for part in question.answer)
    if question.writes:
        file, content = folder / question.writes[0], question.writes[1]
        right &= file.is_file() and content in file.read_text("utf-8").lower()
    usage, seconds = ended.usage, time.monotonic() - started
    print(
        f"{'right' if right else 'WRONG':6}{min(moments, default=seconds):7.1f}{seconds:7.1f}"
        f"{usage.input_tokens - usage.cached_tokens:6}{usage.output_tokens:8}  {question.text}"
        f"\n{'':36}{' '.join(calls)}: {ended.answer or ended.reason!r:.100}",
        flush=True,
    )
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=3, help=f"up to {len(QUESTIONS)}")
    parser.add_argument("--model", default="local")
    options = parser.parse_args()

    print(f"{'':6}{'first':>7}{'all, s':>7}{'read':>6}{'written':>8}")
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as name:
        os.environ["SAYSO_HOME"], folder = home, Path(name)
        for path, text in FILES.items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_text(text)
        right, conversation = [], None
        for question in QUESTIONS[: options.questions]:
            resume = conversation if question.follows else None
            with Agent(options.model, workspace=folder, mode="auto", resume=resume) as agent:
                right.append(ask(agent, question, folder))
                conversation = agent.conversation.id
    print(f"{sum(right)} of {len(right)} right")


if __name__ == "__main__":
    main()
