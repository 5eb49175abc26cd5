"""The model's to-do list."""

from sayso.events import Notice, ToolCall
from sayso.loop.agent_tools import AgentTool
from sayso.loop.arguments import TEXT, BadArguments, list_of, object_of
from sayso.loop.turn import Turn
from sayso.protocol import Json, ToolSpec
from sayso.protocol.agent_tools import TODO_WRITE

MARKS = {"pending": "[ ]", "in_progress": "[>]", "completed": "[x]"}
STATUS = {"type": "string", "enum": list(MARKS)}
TODO = object_of(["content", "status"], content=TEXT, activeForm=TEXT, status=STATUS)


def _checklist(call: ToolCall) -> str:
    todos = call.arguments.get("todos")
    if not isinstance(todos, list) or not all(map(_is_todo, todos)):
        raise BadArguments
    return "\n".join(f"{MARKS[todo['status']]} {todo['content']}" for todo in todos)


async def _show(turn: Turn, call: ToolCall) -> Json:
    turn.emit(Notice(_checklist(call)))
    return {"open": sum(todo["status"] != "completed" for todo in call.arguments["todos"])}


def _is_todo(todo: object) -> bool:
    return isinstance(todo, dict) and "content" in todo and str(todo.get("status")) in MARKS


TODO_WRITE_TOOL = AgentTool(
    ToolSpec(
        TODO_WRITE,
        "Show the user your to-do list for a task of several steps. Send the whole list each time.",
        object_of(["todos"], todos=list_of(TODO)),
        kind="todo",
    ),
    _show,
)
