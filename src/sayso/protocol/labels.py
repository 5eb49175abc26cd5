"""Where a message on the user's side came from. Logs store these names, and models read them."""

from typing import Literal

Label = Literal[
    "",  # the user typed it
    # From the server's briefing
    "environment",
    "instructions",
    "skills",
    "skill",
    "hook",
    "mcp",
    "reverted",
    "memory",
    "mention",
    # From the loop
    "summary",
    "nudge",
    "check",
    "note",
    # From a front end or a workflow
    "attachment",
    "piped_input",
    "command_run_by_user",
    "planning",
    "plan",
    "review",
]
