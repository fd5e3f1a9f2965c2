"""What a view consults before it writes: a journal that can undo, or a refusal.

Both spare admission a copy of the object per handler.
"""

from __future__ import annotations

from typing import Any, Protocol

from kubewright.errors import ReadOnlyError
from kubewright.model.json import clone, same


class Guard(Protocol):
    def record(self, container: Any, view: Any = None) -> None:
        """Called before a dict or list is written to through `view`."""

    def expose(self, value: Any) -> Any:
        """What `raw` hands out, to be used with no further notice."""


class Journal:
    """Remembers each dict and list as it was before its first write."""

    __slots__ = ("_before",)

    def __init__(self) -> None:
        self._before: dict[int, tuple[Any, Any]] = {}

    def record(self, container: Any, view: Any = None) -> None:
        if id(container) not in self._before:
            self._before[id(container)] = (container, container.copy())

    def expose(self, value: Any) -> Any:
        # Writes through `raw` cannot be seen coming, so all that it reaches is remembered now.
        seen = set()
        pending = [value]
        while pending:
            container = pending.pop()
            if id(container) not in seen:
                seen.add(id(container))
                self.record(container)
                items = container.values() if isinstance(container, dict) else container
                pending += [item for item in items if isinstance(item, (dict, list))]
        return value

    def changed(self) -> bool:
        """Whether anything differs from what it was at the last `reset`."""
        return any(not same(container, before) for container, before in self._before.values())

    def undo(self) -> None:
        """Take back every write since the last `reset`."""
        for container, before in self._before.values():
            if isinstance(container, dict):
                container.clear()
                container.update(before)
            else:
                container[:] = before
        self._before.clear()

    def reset(self) -> None:
        """Accept every write so far."""
        self._before.clear()


class _Frozen:
    __slots__ = ()

    def record(self, container: Any, view: Any = None) -> None:
        raise ReadOnlyError("this object is read-only: edit it in a mutator, or edit a copy.deepcopy() of it")

    def expose(self, value: Any) -> Any:
        return clone(value)


FROZEN: Guard = _Frozen()
