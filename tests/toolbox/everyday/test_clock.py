import time
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.tools import TOOL_REGISTRY

get_nanotime = TOOL_REGISTRY["get_nanotime"]
day_of_week = TOOL_REGISTRY["day_of_week_from_nanotime"]
format_date = TOOL_REGISTRY["format_date"]
MONDAY_EVENING = 1748887200000000000
TUESDAY_MIDNIGHT = MONDAY_EVENING + 6 * 3600 * 10**9


def test_the_clock_gives_now_as_a_number_and_as_text():
    before, result, after = time.time_ns(), get_nanotime(), time.time_ns()
    assert before <= result["nanotime"] <= after
    assert result["nanotime_text"] == str(result["nanotime"])
    assert result["utc"] == format_date(result["nanotime"])["formatted"]


@pytest.mark.parametrize(
    ("nanotime", "day"),
    [
        (MONDAY_EVENING, "Monday"),
        (str(MONDAY_EVENING), "Monday"),
        (TUESDAY_MIDNIGHT - 1, "Monday"),
        (TUESDAY_MIDNIGHT, "Tuesday"),
        (0, "Thursday"),
        (-1, "Wednesday"),
    ],
)
def test_the_day_is_right_to_the_nanosecond(nanotime, day):
    assert day_of_week(nanotime=nanotime) == {"day_of_week": day}
    assert format_date(nanotime=nanotime, fmt="%A") == {"formatted": day}


@given(st.integers(-(10**19), 10**20))
def test_the_day_agrees_with_the_calendar(nanotime):
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=nanotime // 10**9)
    assert day_of_week(nanotime) == {"day_of_week": f"{moment:%A}"}


@pytest.mark.parametrize(
    ("days", "day", "date"), [(1, "Tuesday", "06-03"), (-2, "Saturday", "05-31")]
)
def test_days_can_be_added_and_taken_away(days, day, date):
    assert day_of_week(MONDAY_EVENING, add_days=days) == {"day_of_week": day}
    assert format_date(MONDAY_EVENING, "%m-%d", add_days=days) == {"formatted": date}


def test_a_date_is_in_utc_whatever_the_local_zone():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        plain, custom = format_date(MONDAY_EVENING), format_date(MONDAY_EVENING, "%s %Z, 1%%s")
    time.tzset()
    assert plain == {"formatted": "2025-06-02 18:00:00"}
    assert custom == {"formatted": "1748887200 UTC, 1%s"}


@pytest.mark.parametrize("nanotime", [10**21, -(10**21), 10**400])
def test_a_date_beyond_the_calendar_is_an_error(nanotime):
    assert "years 1 to 9999" in format_date(nanotime)["error"]
    assert "years 1 to 9999" in format_date(0, add_days=nanotime)["error"]


@pytest.mark.parametrize("fmt", ["%Y\0", "\ud800", "%Y" * 1000])
def test_a_format_that_is_not_short_text_is_an_error(fmt):
    assert "like %Y-%m-%d" in format_date(0, fmt)["error"]
