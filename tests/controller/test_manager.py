import asyncio
import threading

import pytest

from kubewright import Capability, Module, connect, kind
from kubewright.api.coordination_v1 import Lease
from kubewright.api.core_v1 import ConfigMap, Secret
from kubewright.context.live import LiveContexts
from kubewright.controller.lease import LeaseTiming
from kubewright.controller.manager import Manager
from kubewright.errors import KubewrightError
from tests.support.operators import config_map, operating
from tests.support.wait import eventually


async def test_hooks_surround_the_controllers(client, capability, running):
    order = []
    await client.create(config_map("a", None))

    @capability.on_startup
    async def start(ctx):
        order.append(ctx.cache(ConfigMap).find("a", namespace=client.namespace).name)

    @capability.on_shutdown
    def stop(ctx):
        ctx.wait(ctx.store.set("stopped", True))
        order.append("shutdown")

    @capability.when(ConfigMap).with_name("a").watch
    async def hang(event, ctx):
        order.append("handler")
        try:
            await asyncio.Event().wait()
        finally:
            order.append("cancelled")

    async with running():
        await eventually(lambda: "handler" in order)
    assert order == ["a", "handler", "cancelled", "shutdown"]


async def test_a_failed_startup_hook_stops_the_process(capability, running):
    capability.on_startup(name="broken")(lambda ctx: 1 / 0)
    with pytest.raises(KubewrightError, match=r"test_manager.py:\d+: c/broken failed at start-up: ZeroDiv"):
        async with running():
            pass


async def test_it_is_not_ready_while_a_kind_cannot_be_listed(cluster):
    capability = Capability("c")
    capability.when(kind("absent.example.com/v1", "Thing")).watch(lambda event, ctx: None)
    async with connect(cluster.kubeconfig) as client:
        manager = Manager(LiveContexts(Module("m", [capability]), client))
        task = asyncio.create_task(manager.run())
        await eventually(
            lambda: "things.absent.example.com: not listed yet: cannot list" in manager.problems()[0]
        )
        task.cancel()
        await asyncio.wait([task])


async def test_a_replica_that_loses_the_lease_cuts_its_threads_off(admin, client, capability, namespace):
    entered, resume, outcomes = threading.Event(), threading.Event(), []

    @capability.when(ConfigMap).with_name("a").reconcile(owns=[Secret])
    def slow(obj, ctx):
        entered.set()
        resume.wait(60)
        try:
            ctx.wait(ctx.apply_children(Secret(name="late")))
        except BaseException as error:
            outcomes.append(type(error))
            raise

    await client.create(config_map("a", None))
    module = Module("m", [capability], namespace=namespace)
    async with operating(admin, module, elect=True, timing=LeaseTiming(60, 40, 0.05)) as operator:
        await eventually(entered.is_set)
        assert operator.metric("leader") == 1
        await client.patch(Lease, "kubewright-m", {"spec": {"holderIdentity": "another"}})
        await eventually(lambda: not operator.metric("leader"))
        resume.set()
        await eventually(lambda: outcomes)
        assert operator.manager.problems() == []
    assert outcomes == [asyncio.CancelledError]
    assert await client.find(Secret, "late") is None
    assert operator.refused == []
