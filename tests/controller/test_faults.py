"""Two replicas, each behind a proxy, while objects change and one thing after another breaks.

The short form meets each fault once. The long form runs `kubewright serve` with its real time-outs:

    pytest tests/controller/test_faults.py --fault-rounds 5 --fault-seed 7
"""

import asyncio
import contextlib
import itertools
import json
import os
import random
import subprocess
import sys

import pytest

from kubewright import connect
from kubewright.api.coordination_v1 import Lease
from kubewright.api.core_v1 import ConfigMap
from kubewright.context.live import LiveContexts
from kubewright.errors import ClusterError
from tests.controller import fault_operator
from tests.controller.fault_operator import Widget, WidgetSpec, module
from tests.support.cli import KUBEWRIGHT
from tests.support.faults import Proxy
from tests.support.operators import install
from tests.support.wait import eventually

PATIENCE = 150


class Replica:
    def __init__(self, proxy, journals, long):
        self.proxy = proxy
        self._journals = journals
        script, kubeconfig = fault_operator.__file__, proxy.kubeconfig
        serve = [KUBEWRIGHT, "serve", script, "--port=0", f"--kubeconfig={kubeconfig}"]
        self._command = serve if long else [sys.executable, script, kubeconfig]
        self.start()

    def start(self):
        self.journal = next(self._journals)
        self.journal.touch()
        with self.journal.with_suffix(".log").open("w") as log:
            environment = os.environ | {"JOURNAL": str(self.journal)}
            self._process = subprocess.Popen(self._command, env=environment, stdout=log, stderr=log)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def count(self, word):
        assert self._process.poll() is None, self.journal.with_suffix(".log").read_text()
        return len(entries(self.journal, word))


def entries(journal, word):
    return [
        rest
        for first, _, rest in (line.partition(" ") for line in journal.read_text().splitlines())
        if first == word
    ]


class Faults:
    def __init__(self, cluster, admin, replicas, dice):
        self.cluster, self.admin, self.replicas, self.dice = cluster, admin, replicas, dice

    async def leader(self):
        """The replica that is reconciling now, once both are writing to the store."""
        before = [(replica, replica.count("set")) for replica in self.replicas]
        await eventually(lambda: all(each.count("set") > sets for each, sets in before), PATIENCE)
        before = [(replica, replica.count("reconciled")) for replica in self.replicas]
        return await eventually(
            lambda: next((r for r, n in before if r.count("reconciled") > n), None), PATIENCE
        )

    async def successor(self, leader):
        [other] = [replica for replica in self.replicas if replica is not leader]
        before = other.count("reconciled")
        await eventually(lambda: other.count("reconciled") > before, PATIENCE)

    async def kill_the_leader(self, leader):
        leader.kill()
        leader.start()

    async def restart_the_api_server(self, leader):
        await asyncio.to_thread(self.cluster.start_api_server)

    async def cut_connections(self, leader):
        for _ in range(10):
            proxy = self.dice.choice(self.replicas).proxy
            # Holding the answers back first means that some writes are made and never acknowledged.
            proxy.freeze(requests=False)
            await asyncio.sleep(self.dice.uniform(0.02, 0.15))
            proxy.cut()
            await asyncio.sleep(self.dice.uniform(0.02, 0.15))

    async def freeze_connections(self, leader):
        for replica in self.replicas:
            replica.proxy.freeze()
        await self.leader()
        for replica in self.replicas:
            replica.proxy.thaw()

    async def isolate_the_leader(self, leader):
        leader.proxy.refusing = True
        leader.proxy.freeze()
        await self.successor(leader)
        leader.proxy.refusing = False
        leader.proxy.thaw()


async def churn(admin, dice, finalized):
    """Create, change and delete Widgets. `finalized` gains those that had the finalizer when deleted."""
    alive = []
    for number in itertools.count():
        spec = WidgetSpec(parts=dice.randrange(3), text=str(number))
        action = (
            "create"
            if len(alive) < 5
            else "delete"
            if len(alive) > 15
            else dice.choice(["create", "change", "change", "delete"])
        )
        if action == "create":
            alive.append(f"w{number}")
        name = alive[-1] if action == "create" else dice.choice(alive)
        with contextlib.suppress(ClusterError):
            if action == "delete":
                widget = await admin.find(Widget, name)
                await admin.delete(Widget, name, missing_ok=True)
                alive.remove(name)
                if widget and widget.metadata.finalizers:
                    finalized.add(widget.metadata.uid)
            else:
                await admin.apply(Widget(name=name, spec=spec))
        await asyncio.sleep(0.1)


async def converged(admin):
    children = {}
    for child in await admin.list(ConfigMap, namespace="default", labels="kubewright.dev/reconciler"):
        children.setdefault(child.metadata.owner_references[0].uid, {})[child.name] = child.data["text"]
    return all(
        not widget.metadata.deletion_timestamp
        and widget.metadata.finalizers == ["kubewright.dev/faults.widgets.clean"]
        and [each.observed_generation for each in widget.status.conditions] == [widget.metadata.generation]
        and children.get(widget.metadata.uid, {})
        == {f"{widget.name}-{part}": widget.spec.text for part in range(widget.spec.parts)}
        for widget in await admin.list(Widget)
    )


@pytest.mark.timeout(0)
async def test_nothing_is_lost_when_things_fail(private_cluster, tmp_path, request):
    rounds = request.config.getoption("fault_rounds", None)
    seed = request.config.getoption("fault_seed", 1)
    cluster = private_cluster(controller_manager=False)
    journals = (tmp_path / f"replica-{number}.journal" for number in itertools.count())
    finalized = set()

    async with contextlib.AsyncExitStack() as stack:
        admin = await stack.enter_async_context(connect(cluster.kubeconfig))
        account = (await install(admin, module)).rpartition(":")[2]
        token = cluster.kubectl("create", "token", account, "-n", module.namespace, "--duration=24h").strip()
        replicas = []
        for name in "ab":
            proxy = await stack.enter_async_context(Proxy(cluster, tmp_path / name))
            config = json.loads(proxy.kubeconfig.read_text())
            config["users"][0]["user"] = {"token": token}
            proxy.kubeconfig.write_text(json.dumps(config))
            replicas.append(Replica(proxy, journals, long=bool(rounds)))
            stack.callback(replicas[-1].kill)

        churning = asyncio.create_task(churn(admin, random.Random(seed), finalized))
        stack.callback(churning.cancel)
        faults = Faults(cluster, admin, replicas, random.Random(seed))
        kinds = [
            faults.kill_the_leader,
            faults.restart_the_api_server,
            faults.cut_connections,
            faults.freeze_connections,
            faults.isolate_the_leader,
        ]
        for _ in range(rounds or 1):
            for fault in faults.dice.sample(kinds, len(kinds)):
                print(fault.__name__)
                await fault(await faults.leader())
        await faults.leader()
        churning.cancel()
        (tmp_path / "stop").touch()

        await eventually(lambda: all(replica.count("stopped") for replica in replicas), PATIENCE)
        await eventually(lambda: converged(admin), PATIENCE)
        stored = dict(await LiveContexts(module, admin).context("widgets", "test").store.items())
        remaining = {widget.metadata.uid for widget in await admin.list(Widget)}
        lease = await admin.get(Lease, "kubewright-faults", namespace=module.namespace)

    assert lease.spec.lease_transitions >= 2
    assert finalized
    for journal in tmp_path.glob("*.journal"):
        finalized |= set(entries(journal, "reconciled")) - remaining
        # A replica that was killed may have made one write that it never heard back about.
        unheard = (0,) if entries(journal, "stopped") else (0, 1)
        assert stored["counts"][journal.stem] - len(entries(journal, "incremented")) in unheard
        assert stored[f"last/{journal.stem}"] - len(entries(journal, "set")) in unheard
    assert finalized <= {key.removeprefix("cleaned/") for key in stored}
    assert not any(f"cleaned/{uid}" in stored for uid in remaining)
    increments, handovers = sum(stored["counts"].values()), lease.spec.lease_transitions
    print(f"{len(finalized)} cleanups, {increments} increments, {handovers} handovers")
