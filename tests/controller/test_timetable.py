from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from kubewright.controller.timetable import Timetable

HOUR = timedelta(hours=1)


def at(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


SINCE = at("2030-01-01 00:20")
BERLIN = {"timezone": "Europe/Berlin"}


@pytest.mark.parametrize(
    ("options", "after", "expected"),
    [
        ({"every": HOUR}, "2030-01-01 00:20", "2030-01-01 01:20"),
        ({"every": HOUR}, "2030-01-01 01:20", "2030-01-01 02:20"),
        ({"every": HOUR}, "2030-01-01 07:45", "2030-01-01 08:20"),
        ({"every": HOUR, "start": at("2030-02-01")}, "2030-01-01 00:20", "2030-02-01 00:00"),
        ({"every": HOUR, "start": at("2020-02-01")}, "2030-01-01 00:20", "2030-01-01 01:00"),
        ({"cron": "0 3 * * *"}, "2030-01-01 03:00", "2030-01-02 03:00"),
        ({"cron": "0 3 * * *", "start": at("2030-05-05 03:00")}, "2030-01-01", "2030-05-05 03:00"),
        ({"cron": "0 3 * * *", **BERLIN}, "2030-01-01 00:20", "2030-01-01 02:00"),
        # 02:30 does not exist on this day, and comes twice on the other.
        ({"cron": "30 2 * * *", **BERLIN}, "2030-03-30 12:00", "2030-03-31 01:00"),
        ({"cron": "30 2 * * *", **BERLIN}, "2030-10-26 12:00", "2030-10-27 00:30"),
        ({"cron": "30 2 * * *", **BERLIN}, "2030-10-27 00:30", "2030-10-28 01:30"),
        ({"cron": "30 2 * * *", **BERLIN}, "2030-10-27 01:10", "2030-10-28 01:30"),
    ],
)
def test_next_time(options, after, expected):
    assert Timetable(**options).next(at(after), SINCE) == at(expected)


def test_an_interval_is_elapsed_time_across_a_change_of_the_clocks():
    start = datetime(2030, 3, 30, 12, tzinfo=ZoneInfo("Europe/Berlin"))
    assert Timetable(every=24 * HOUR, start=start).next(start, SINCE) == at("2030-03-31 11:00")
