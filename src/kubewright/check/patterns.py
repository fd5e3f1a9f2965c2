"""Matching a schema's `pattern`, which is written for Go, with Python's engine."""

from __future__ import annotations

import re
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

# Go's syntax that Python would read in another way, without complaint.
_GO_ONLY = re.compile(r"\[:\^?[a-z]+:\]")
# Go matches in linear time. Python can take exponential time, but only where a group repeats.
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_CPU_SECONDS = 0.5


@lru_cache(maxsize=4096)
def misses(source: str, value: str) -> bool:
    """Whether a value surely does not match. What Python cannot tell is left to the API server."""
    pattern = _compiled(source)
    if pattern is None:
        return False
    if not _REPEATED_GROUP.search(source):
        return not pattern.search(value)
    try:
        with _time_limit():
            return not pattern.search(value)
    except TimeoutError:
        return False


@lru_cache(maxsize=1024)
def _compiled(source: str) -> re.Pattern[str] | None:
    """None for a pattern that Python might not read as Go does."""
    if _GO_ONLY.search(source):
        return None
    with warnings.catch_warnings(action="error"):
        try:
            return re.compile(source, re.ASCII)
        except (re.error, Warning, OverflowError, RecursionError, ValueError):
            return None


def _expire(*_: object) -> None:
    raise TimeoutError


@contextmanager
def _time_limit() -> Iterator[None]:
    """Only a signal interrupts a match, and only the main thread of a POSIX process gets one."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, _expire)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
