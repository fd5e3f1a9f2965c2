"""One call of a handler, with a context that goes dead when the replica stops leading."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import inspect
import logging
import threading
from collections.abc import Callable
from typing import Any

from kubewright.capability.binding import Handler
from kubewright.client.call import Call
from kubewright.client.interception import Send, intercepted
from kubewright.context.handler import HandlerContext
from kubewright.context.informer import Key
from kubewright.context.live import LiveContexts
from kubewright.errors import KubewrightError
from kubewright.model.resource import Kind

log = logging.getLogger("kubewright.controller")


class Invocation(HandlerContext):
    """Once `stop` is set, no request gets through this context, whoever still holds it."""

    def __init__(
        self, live: LiveContexts, stop: asyncio.Event, handler: Handler, about: tuple[Kind, Key] | None = None
    ) -> None:
        tags: dict[str, Any] = {"handler": handler.id}
        if about:
            kind, (namespace, name) = about
            tags |= {"kind": kind.kind, "namespace": namespace, "object": name}
        super().__init__(
            live, handler.capability.name, intercepted(live.client_of(handler.id), self._send), tags
        )
        self._handler = handler
        self._stop = stop

    async def _call(self, *arguments: object) -> Any:
        """Call the handler with these arguments and this context. A plain function gets a thread.

        A thread cannot be stopped. Cancelling ends the requests that it waits for, and then waits for it,
        so that the handler cannot overlap itself later; cancelling again gives up the wait.
        """
        function = self._handler.function
        try:
            if self._handler.is_async:
                result = function(*arguments, self)
            else:
                result = await self._in_thread(lambda: function(*arguments, self))
            if inspect.isawaitable(result):
                result = await result
        except (asyncio.CancelledError, SystemExit) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            raise RuntimeError(f"the handler raised {type(error).__name__}") from error
        finally:
            # Even if the handler swallowed the cancellation, or raised something else while it cleaned up.
            if self._stop.is_set():
                raise asyncio.CancelledError
        return result

    def _report(self, error: Exception, consequence: str = "it will be retried") -> None:
        # Our own errors say all that there is to say, and their frames are of no use to the reader.
        trace = None if isinstance(error, KubewrightError) else _from_the_handler(error)
        where = "/".join(filter(None, (self._tags.get("namespace"), self._tags.get("object"))))
        who = f"{self._handler.id} failed" + (f" on {self._tags['kind']} {where}" if where else "")
        log.error("%s; %s: %s", who, consequence, describe(error), exc_info=trace, extra=self._tags)

    async def _send(self, call: Call, send: Send) -> bytes:
        if self._stop.is_set():
            raise asyncio.CancelledError
        return await send(call)

    async def _in_thread(self, function: Callable[[], Any]) -> Any:
        loop = asyncio.get_running_loop()
        ended: asyncio.Future[tuple[Any, BaseException | None]] = loop.create_future()

        def run() -> None:
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = function(), None
            except BaseException as error:
                outcome = None, error
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(ended.set_result, outcome)

        # Not a pool: its threads would keep the process from ending while a handler hangs.
        context = contextvars.copy_context()
        threading.Thread(target=context.run, args=(run,), name=self._handler.id, daemon=True).start()
        try:
            result, error = await asyncio.shield(ended)
        except asyncio.CancelledError:
            for waiting in list(self._waits):
                waiting.cancel()
            await asyncio.shield(ended)
            raise
        if error is not None:
            raise error
        return result


def describe(error: Exception) -> str:
    if isinstance(error, KubewrightError):
        return str(error)
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _from_the_handler(error: Exception) -> Exception:
    trace = error.__traceback__
    while trace and trace.tb_next and trace.tb_frame.f_globals.get("__package__") == __package__:
        trace = trace.tb_next
    return error.with_traceback(trace)
