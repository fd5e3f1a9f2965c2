"""The Pod Security Standards of Kubernetes 1.34, as one validator for each check."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Literal

from kubewright.api._workloads import containers
from kubewright.api.core_v1 import Pod
from kubewright.capability.capability import Capability
from kubewright.capability.request import ValidateRequest
from kubewright.errors import DefinitionError
from kubewright.policies._baseline import BASELINE
from kubewright.policies._restricted import RESTRICTED
from kubewright.policies._rule import Enforcement

_LEVELS = {"baseline": BASELINE, "restricted": BASELINE + RESTRICTED}


def pod_security(
    level: Literal["baseline", "restricted"],
    *,
    name: str = "pod-security",
    namespaces: Iterable[str] = (),
    enforcement: Enforcement | None = None,
) -> Capability:
    """Refuse the Pods that the API server's own Pod Security admission would refuse at `level`.

    Each check is a handler, so `exempt(predicate, ["host-ports"], reason=...)` on the result lifts that one
    alone. As in the API server, an update is judged only if it changes an image or adds a container.
    """
    if level not in _LEVELS:
        raise DefinitionError(f'the level of pod_security is "baseline" or "restricted", not {level!r}')
    description = f"Pods meet the {level} Pod Security Standard."
    capability = Capability(name, description, namespaces=namespaces, enforcement=enforcement)
    for check in _LEVELS[level]:
        capability.when(Pod).validate(_validator(check), name=check.__name__.replace("_", "-"))
    return capability


def _validator(check: Callable[[Pod], Iterable[str]]) -> Callable[[ValidateRequest[Pod]], None]:
    def validate(request: ValidateRequest[Pod]) -> None:
        pod, old = request.object, request.old_object
        if old is None or _images(old) != _images(pod):
            for violation in check(pod):
                request.deny(violation)

    return validate


def _images(pod: Pod) -> list[str | None]:
    return [container.image for container in containers(pod)]
