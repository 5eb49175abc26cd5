"""The clock and the calendar, in UTC."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import BeforeValidator, Field

from sayso.protocol import Example, Json
from sayso.workspace.call import ToolError
from sayso.workspace.tool import Guide

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
NANOSECONDS_A_DAY = 86_400 * 10**9
DAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MAX_FORMAT_LENGTH = 1000

# By itself, pydantic would take true for 1.
_NO_BOOLEANS = BeforeValidator(lambda value: None if isinstance(value, bool) else value)
Nanotime = Annotated[int, _NO_BOOLEANS, Field(description="From get_nanotime.")]
Days = Annotated[int, _NO_BOOLEANS]

NANOTIME = Guide(
    (Example("Give me the current timestamp."), Example("Read the clock.")),
    returns=("nanotime", "utc"),
)


def get_nanotime() -> Json:
    """The current time, in nanoseconds since 1970. Call it first for today's date or day."""
    now = time.time_ns()
    # JavaScript rounds integers of this size, so it is given as text too.
    return {"nanotime": now, "nanotime_text": str(now), "utc": format_date(now)["formatted"]}


WEEKDAY = Guide(
    (
        Example("Which weekday was 1234567890123456789?", {"nanotime": 1234567890123456789}),
        Example("Remind me which day we have today."),
        Example("Name the weekday of two days ago.", {"add_days": -2}),
    ),
    returns=("day_of_week",),
)


def day_of_week(nanotime: Nanotime, add_days: Days = 0) -> Json:
    """The English name of the day of the week of a nanotime, in UTC."""
    days = nanotime // NANOSECONDS_A_DAY + add_days
    return {"day_of_week": DAY_NAMES[(EPOCH.weekday() + days) % 7]}


FORMAT_DATE = Guide(
    (
        Example(
            "Write 1234567890123456789 as a calendar date.",
            {"nanotime": 1234567890123456789, "fmt": "%Y-%m-%d"},
        ),
        Example("Which hour and minute is it now?", {"fmt": "%H:%M"}),
        Example("What was the date five days ago?", {"fmt": "%d %B %Y", "add_days": -5}),
    ),
    returns=("formatted",),
)


def format_date(nanotime: Nanotime, fmt: str = "%Y-%m-%d %H:%M:%S", add_days: Days = 0) -> Json:
    """Write a nanotime as a UTC date or time, in the strftime format `fmt`."""
    if len(fmt) > MAX_FORMAT_LENGTH or not "".join(fmt.split()).isprintable():
        raise ToolError(
            f"fmt must be printable text of at most {MAX_FORMAT_LENGTH} characters, like %Y-%m-%d."
        )
    nanotime += add_days * NANOSECONDS_A_DAY
    try:
        moment = EPOCH + timedelta(microseconds=nanotime // 1000)
    except OverflowError:
        raise ToolError(
            "That nanotime is outside the years 1 to 9999. Give nanoseconds since 1970."
        ) from None
    # The C library would work out %s as if the moment were in the local zone.
    fmt = re.sub("%.", lambda code: str(nanotime // 10**9) if code[0] == "%s" else code[0], fmt)
    return {"formatted": moment.strftime(fmt)}
