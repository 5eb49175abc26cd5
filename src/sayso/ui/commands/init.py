"""`/init`: has the model draft the project's AGENTS.md."""

from argparse import Namespace

from sayso.ui.cli import EXIT_STATUS
from sayso.ui.context import Context

REQUEST = """\
Write an AGENTS.md at the top of this project, for coding agents that are new to it. First read \
the README, the build and test configuration, and a little of the code. If there is an AGENTS.md, \
improve it and keep what it says; if there is a CLAUDE.md, carry its rules over. Cover, in under \
50 lines: what the project is; the exact commands to build, lint and test it, and to run one \
test; where things are; and conventions that a newcomer would miss. State only what you saw."""


async def init(context: Context, arguments: Namespace) -> int:
    ended = await context.turn(" ".join([REQUEST, *arguments.wishes]))
    return EXIT_STATUS[ended.status]
