"""A steady stream of Pod creations, as dry runs. Run as a program, it prints a line for each."""

import asyncio
import contextlib
import sys

from kubewright import connect
from kubewright.api.core_v1 import Container, Pod
from kubewright.errors import ClusterError


@contextlib.contextmanager
def unfailing(node, namespace, output):
    """Fail unless every request during the block was admitted, and given runAsNonRoot by a mutator."""
    from tests.support.wait import until

    def lines():
        return output.read_text().split("\n")[:-1]

    with node.background(sys.executable, "-P", __file__, namespace, output=output):
        until(lines)
        yield
        count = len(lines())
        until(lambda: len(lines()) > count + 20)
    assert set(lines()) == {"mutated"}


async def _send(client, namespace):
    pod = Pod(name="traffic", namespace=namespace)
    pod.spec.containers.add(Container(name="main", image="registry.example.com/app:1"))
    while True:
        try:
            created = await client.create(pod)
            outcome = "mutated" if created.spec.containers[0].security_context.run_as_non_root else "missed"
        except ClusterError as error:
            outcome = repr(error)
        print(outcome, flush=True)
        await asyncio.sleep(0.1)


async def _main(namespace):
    async with connect() as client:
        await asyncio.gather(*(_send(client.with_options(dry_run=True), namespace) for _ in range(3)))


if __name__ == "__main__":
    asyncio.run(_main(sys.argv[1]))
