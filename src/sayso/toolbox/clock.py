"""The clock."""

import time

from sayso.protocol import Example, Json
from sayso.runtime.tool import Guide

NANOTIME = Guide((Example("Give me the current timestamp."),), returns=("nanotime",))


def get_nanotime() -> Json:
    """The current time, in nanoseconds since 1970. Call it first for today's date or day."""
    now = time.time_ns()
    # JavaScript rounds integers of this size, so it is given as text too.
    return {"nanotime": now, "nanotime_text": str(now)}
