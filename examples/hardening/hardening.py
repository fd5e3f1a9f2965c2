"""Pods run unprivileged. Try it with `kubewright dev examples/hardening/hardening.py`."""

from kubewright import Capability, Module, MutateRequest, ValidateRequest, containers
from kubewright.api.core_v1 import Pod

hardening = Capability("hardening", description="Pods run unprivileged.")
pods = hardening.when(Pod)


@pods.mutate
def run_as_non_root(request: MutateRequest[Pod]) -> None:
    request.object.metadata.labels["example.com/hardened"] = "true"
    for container in containers(request.object):
        container.security_context.run_as_non_root = True


@pods.validate
def unprivileged(request: ValidateRequest[Pod]) -> None:
    for container in containers(request.object):
        if container.security_context.privileged:
            request.deny(f"container {container.name} is privileged")


module = Module("hardening", [hardening])
