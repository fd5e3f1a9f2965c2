from kubewright import Capability, Module, MutateRequest, ValidateRequest, containers, kind
from kubewright.api.core_v1 import Pod

hardening = Capability("hardening")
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


module = Module("bench", [hardening])


def crowded() -> Module:
    others = Capability("others")
    for number in range(250):
        selector = others.when(kind("example.com/v1", f"Kind{number}"))
        selector.mutate(lambda request: request.warn("seen"), name=f"mutate-{number}")
        selector.validate(lambda request: request.warn("seen"), name=f"validate-{number}")
    return Module("bench", [others, hardening])


def restricted() -> Module:
    from kubewright.policies import pod_security

    return Module("bench", [pod_security("restricted")])
