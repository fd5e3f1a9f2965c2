"""Where an object came from, so that every message can point at the user's own line."""

from __future__ import annotations

import os
import sys
from types import FrameType
from typing import Any, NamedTuple


class Location(NamedTuple):
    """A line of a user's file. `parsed` is true for YAML or JSON, and false for Python."""

    file: str
    line: int
    parsed: bool = False

    @property
    def short_file(self) -> str:
        """The file as messages name it: relative to the working directory if it is under it."""
        return self.file.removeprefix(os.getcwd().rstrip(os.sep) + os.sep)  # noqa: PTH109

    def __str__(self) -> str:
        return f"{self.short_file}:{self.line}" if self.line else self.short_file


class Document(NamedTuple):
    """A JSON value and the place where it was written."""

    raw: Any
    location: Location


def is_ours(frame: FrameType) -> bool:
    """Whether a frame runs Kubewright's own code."""
    name: str = frame.f_globals.get("__name__", "")
    return name.startswith("kubewright.") or name == "kubewright"


def caller() -> Location:
    """The innermost line being run outside Kubewright."""
    frame = sys._getframe(1)
    while frame.f_back is not None and is_ours(frame):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)
