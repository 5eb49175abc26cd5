"""Lets the model ask the user a question, with choices."""

from sayso.events import ToolCall
from sayso.loop.agent_tools import AgentTool
from sayso.loop.arguments import TEXT, BadArguments, list_of, object_of, read_as
from sayso.loop.turn import Turn
from sayso.loop.user import UserQuestion
from sayso.protocol import Json, ToolSpec
from sayso.protocol.agent_tools import ASK_USER_QUESTION

MAX_QUESTIONS = 10
MAX_OPTIONS = 20
NO_ANSWER = "(no answer: use your own judgement, and say what you chose)"
OPTION = object_of(["label"], label=TEXT, description=TEXT)
QUESTION = object_of(
    ["question"], question=TEXT, options=list_of(OPTION), multiSelect={"type": "boolean"}
)


async def _ask(turn: Turn, call: ToolCall) -> Json:
    answer = turn.role.user.answer
    if not answer:  # the conversation began where somebody could
        return {"error": "Nobody can answer now. Use your own judgement, and say what you chose."}
    questions = read_as(list[UserQuestion], call.arguments.get("questions"))
    if not 1 <= len(questions) <= MAX_QUESTIONS:
        raise BadArguments(f"Ask 1 to {MAX_QUESTIONS} questions.")
    if any(len(asked.options) > MAX_OPTIONS for asked in questions):
        raise BadArguments(f"Give a question {MAX_OPTIONS} options at most.")
    async with turn.role.one_question:
        return {
            "answers": {asked.question: await answer(asked) or NO_ANSWER for asked in questions}
        }


ASK_USER_QUESTION_TOOL = AgentTool(
    ToolSpec(
        ASK_USER_QUESTION,
        "Ask the user what only they can decide. They can also answer in their own words.",
        object_of(["questions"], questions=list_of(QUESTION)),
        kind="ask_user",
    ),
    _ask,
    for_sub_agents=False,
    needs_person=True,
)
