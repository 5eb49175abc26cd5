"""What git is started with wherever sayso runs it, so that it starts no program of the project's.

A repository's configuration can name programs, and a command may have written that configuration.
"""

import os

SAFE_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "gc.auto": "0",  # pruning could drop the commits that undo needs
    "maintenance.auto": "false",
}
# They go before git's action. A later `-c` overrides one of them.
SAFE_OPTIONS = tuple(word for pair in SAFE_SETTINGS.items() for word in ("-c", "=".join(pair)))
# A partial clone fetches what it lacks, with a program that its configuration names. The setting
# protocol.allow would not stop that, since the repository's protocol.NAME.allow outranks it.
SAFE_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}
