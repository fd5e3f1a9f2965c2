import pytest

from kubewright import Capability, containers
from kubewright.api.core_v1 import Pod


@pytest.fixture
def rules():
    return Capability("rules")


@pytest.fixture
def hardening():
    capability = Capability("hardening")

    @capability.when(Pod).mutate
    def run_as_non_root(request):
        request.object.metadata.labels["example.com/hardened"] = "true"
        for container in containers(request.object):
            container.security_context.run_as_non_root = True

    @capability.when(Pod).validate
    def unprivileged(request):
        for container in containers(request.object):
            if container.security_context.privileged:
                request.deny(f"container {container.name} is privileged")

    return capability
