"""Tells a change that a handler has yet to see from one that it saw, or made itself."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kubewright.context.informer import Key, Raw, key_of


class News:
    """Calls `wake(key)` for each version of an object that the handler's last call did not know of."""

    def __init__(self, wake: Callable[[Key], None]) -> None:
        self._wake = wake
        self._known: dict[Key, set[str]] = {}
        self._arrived: dict[Key, set[str]] = {}

    def changed(self, raw: Raw) -> None:
        key, version = key_of(raw), raw["metadata"]["resourceVersion"]
        if key in self._arrived:
            # The event of a write can overtake its answer, so whose it was is judged when the call ends.
            self._arrived[key].add(version)
        elif version not in self._known.get(key, ()):
            self._wake(key)

    def forget(self, key: Key) -> None:
        self._known.pop(key, None)

    @contextmanager
    def during_call(self, key: Key, known: set[str]) -> Iterator[None]:
        """`known` holds the version that the handler is given, and gains those that it writes."""
        self._known[key] = known
        self._arrived[key] = set()
        try:
            yield
        finally:
            if self._arrived.pop(key) - known:
                self._wake(key)
