"""When a schedule is due."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Timetable:
    """The times that `cron` names from `start` on; or `start` and each `every` after it."""

    cron: str | None = None
    every: timedelta | None = None
    timezone: str = "UTC"
    start: datetime | None = None

    def next(self, after: datetime, since: datetime) -> datetime | None:
        """The first time later than `after`, in UTC. With no `start`, intervals count from `since`."""
        after = after.astimezone(UTC)
        # In UTC, so that an interval is elapsed time even across a change of the clocks.
        start = self.start.astimezone(UTC) if self.start else None
        if self.every is not None:
            first = start or since.astimezone(UTC) + self.every
            return first if after < first else first + self.every * ((after - first) // self.every + 1)

        from cronsim import CronSim

        assert self.cron is not None
        if start is not None:
            after = max(after, start - timedelta(microseconds=1))
        times = (
            time.astimezone(UTC) for time in CronSim(self.cron, after.astimezone(ZoneInfo(self.timezone)))
        )
        # Within the hour that repeats in autumn, the first time offered can be one that has passed.
        return next((time for time in times if time > after), None)
