import asyncio

from kubewright.controller.backlog import LIMIT, Backlog, Event
from kubewright.controller.term import Term
from tests.support.virtual_time import now, virtual_time


@virtual_time
async def test_a_failing_handler_keeps_its_backoff_and_a_bounded_backlog():
    attempts, handled = [], []

    async def handle(event):
        (attempts if now() < 100 else handled).append((event.change, event.latest["n"]))
        return now() >= 100

    backlog = Backlog(Term(None), "c/handler", handle, 1)
    for n, change in enumerate(["ADDED", *["MODIFIED"] * 500, "DELETED"]):
        backlog.add(Event(change, None, {"metadata": {"name": "a"}, "n": n}))
        await asyncio.sleep(0.1)
    await asyncio.sleep(1000)
    assert set(attempts) == {("ADDED", 0)}
    assert len(attempts) <= 10
    assert [n for _, n in handled] == [*range(LIMIT - 1), 500, 501]
