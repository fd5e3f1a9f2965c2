"""One time limit for all the steps of an operation."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator

from kubewright.errors import ClusterError


class TimedOut(ClusterError):
    """A cluster did not get to a state in time."""


class Deadline:
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._end = time.monotonic() + seconds

    async def attempts(self, complaint: str, *, pause: float = 0.2) -> AsyncIterator[None]:
        """Yield at least once, and then until the time is up. Raises `TimedOut` with `complaint`."""
        yield
        while time.monotonic() < self._end:
            await asyncio.sleep(pause)
            yield
        raise TimedOut(f"{complaint} after {self._seconds:g} s")
