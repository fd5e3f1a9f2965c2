"""What a review came to, handler by handler."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from kubewright.capability.binding import Phase
from kubewright.model.source import Location

if TYPE_CHECKING:
    from kubewright.admission.review import Review

Outcome = Literal["allowed", "mutated", "denied", "warned", "exempt", "skipped", "error", "timeout"]

running: ContextVar[tuple[str, str] | None] = ContextVar("running", default=None)
"""The review's uid and the handler's id while a handler runs, for a log formatter to add to its records."""


@dataclass(slots=True)
class Run:
    """One handler's part in a review.

    `warned` is a denial that enforcement turned into a warning, and `skipped` a handler that needs a
    cluster, offline. `refusals` and `warnings` are what the answer says for it.
    """

    handler: str
    outcome: Outcome = "allowed"
    seconds: float = 0.0
    refusals: tuple[tuple[str, int], ...] = ()
    warnings: tuple[str, ...] = ()
    # For the audit log: the unenforced denials, the reason for an exemption, or the failure.
    notes: tuple[str, ...] = ()
    failure: Failure | None = None


@dataclass(slots=True)
class Failure:
    """An exception or a time-out. Only `summary` and `detail` may be shown: `error` may hold a Secret."""

    summary: str
    detail: str
    location: Location | None = None
    error: BaseException | None = field(default=None, repr=False)


@dataclass(slots=True)
class Decision:
    """The result of one phase. `runs` has only the handlers that matched. `patch` may hold Secret values."""

    phase: Phase
    review: Review
    runs: list[Run]
    patch: list[dict[str, Any]] = field(repr=False)
    allowed: bool = True
    seconds: float = 0.0

    @property
    def messages(self) -> list[str]:
        return [message for run in self.runs for message, _ in run.refusals]

    @property
    def warnings(self) -> list[str]:
        return [warning for run in self.runs for warning in run.warnings]


Observer = Callable[[Decision], None]
