"""A length of time as an option's value."""

from __future__ import annotations

import re
from datetime import timedelta

import click

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
_LONGEST = timedelta(days=3650)


class Duration(click.ParamType[timedelta]):
    """A whole number and a unit, such as `90d`, and no less than `shortest`."""

    name = "duration"

    def __init__(self, shortest: str = "0s") -> None:
        self._shortest = shortest

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> timedelta:
        length = value if isinstance(value, timedelta) else _parse(str(value))
        if length is None:
            self.fail(f"{value!r} is not a duration such as 30s, 10m, 12h or 90d.", param, ctx)
        if not (_parse(self._shortest) or timedelta()) <= length <= _LONGEST:
            self.fail(f"{value} is not between {self._shortest} and {_LONGEST.days}d.", param, ctx)
        return length


def _parse(text: str) -> timedelta | None:
    match = re.fullmatch("([0-9]{1,8})([smhd])", text)
    return timedelta(**{_UNITS[match[2]]: int(match[1])}) if match else None
