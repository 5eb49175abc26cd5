"""The tools that the agent runs itself, since they need a model, the conversation or the user.

The server never runs one, but its hooks, rules and audit log apply to them all the same.
"""

TODO_WRITE = "TodoWrite"
TASK = "Task"
FIND_TOOLS = "find_tools"
USE_TOOL = "use_tool"
EXIT_PLAN_MODE = "ExitPlanMode"
ASK_USER_QUESTION = "AskUserQuestion"
REPORT_BLOCKED = "report_blocked"

AGENT_TOOL_NAMES = (
    TODO_WRITE,
    TASK,
    FIND_TOOLS,
    USE_TOOL,
    EXIT_PLAN_MODE,
    ASK_USER_QUESTION,
    REPORT_BLOCKED,
)
