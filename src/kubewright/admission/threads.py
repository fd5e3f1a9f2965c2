"""Threads for a handler that says `blocking=True`."""

from __future__ import annotations

import contextlib
import contextvars
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

THREADS_PER_HANDLER = 32


class Threads:
    """A bounded number of calls to one handler.

    A thread cannot be cancelled. Each handler has its own limit, so one that hangs starves no other, and
    the threads are daemons, since a pool's would keep the process from exiting.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._free: asyncio.Semaphore | None = None

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import asyncio

        free = self._free = self._free or asyncio.Semaphore(THREADS_PER_HANDLER)
        await free.acquire()
        loop = asyncio.get_running_loop()
        ended: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

        def finish(result: Any, error: BaseException | None) -> None:
            free.release()
            if not ended.done():
                ended.set_result((result, error))

        def work() -> None:
            result = error = None
            try:
                result = function(*arguments)
            except BaseException as raised:
                error = raised
            # The loop may be closed by the time that an abandoned call returns.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(finish, result, error)

        try:
            run = contextvars.copy_context().run
            threading.Thread(target=run, args=(work,), name=self._name, daemon=True).start()
        except RuntimeError:
            free.release()
            raise
        result, error = await ended
        if error is not None:
            raise error
        return result
