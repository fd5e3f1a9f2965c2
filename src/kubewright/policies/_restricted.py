"""The checks that the restricted level adds.

Each reports only what the baseline allows. A fault is then named once, and an exemption from one of these
checks leaves the baseline in force.
"""

from __future__ import annotations

from collections.abc import Iterator

from kubewright.api._workloads import containers
from kubewright.api.core_v1 import Container, Pod
from kubewright.policies._baseline import DEFAULT_CAPABILITIES, security_contexts

_VOLUME_TYPES = (
    "configMap",
    "csi",
    "downwardAPI",
    "emptyDir",
    "ephemeral",
    "image",
    "persistentVolumeClaim",
    "projected",
    "secret",
)


def linux_containers(pod: Pod) -> list[Container]:
    """The API server refuses the Linux-only settings on a Windows Pod, so they cannot be required there."""
    return [] if pod.spec.os.name == "windows" else containers(pod)


def volume_types(pod: Pod) -> Iterator[str]:
    for volume in pod.spec.volumes:
        # `raw` copies, so the usual types are ruled out without it.
        if volume.projected or volume.config_map or volume.secret:
            continue
        for source, value in volume.raw.items():
            if value is not None and source not in ("name", "hostPath", *_VOLUME_TYPES):
                yield f"volume {volume.name} must not be of type {source}; use a claim or a CSI volume"


def privilege_escalation(pod: Pod) -> Iterator[str]:
    for container in linux_containers(pod):
        if container.security_context.allow_privilege_escalation is not False:
            yield f"container {container.name} must set securityContext.allowPrivilegeEscalation to false"


def run_as_non_root(pod: Pod) -> Iterator[str]:
    shared = pod.spec.security_context.run_as_non_root
    if shared is False:
        yield "the Pod must not set securityContext.runAsNonRoot to false"
    for container in containers(pod):
        own = container.security_context.run_as_non_root
        if own is False:
            yield f"container {container.name} must not set securityContext.runAsNonRoot to false"
        elif own is not True and shared is not True:
            yield f"container {container.name}, or the Pod, must set securityContext.runAsNonRoot to true"


def run_as_user(pod: Pod) -> Iterator[str]:
    for owner, context in security_contexts(pod):
        if context.run_as_user == 0:
            yield f"{owner} must not set securityContext.runAsUser to 0"


def seccomp_required(pod: Pod) -> Iterator[str]:
    if not pod.spec.security_context.seccomp_profile:
        for container in linux_containers(pod):
            if not container.security_context.seccomp_profile:
                yield (
                    f"container {container.name}, or the Pod, must set securityContext.seccompProfile.type "
                    "to RuntimeDefault or Localhost"
                )


def drop_capabilities(pod: Pod) -> Iterator[str]:
    for container in linux_containers(pod):
        capabilities = container.security_context.capabilities
        if "ALL" not in capabilities.drop:
            yield f"container {container.name} must list ALL in securityContext.capabilities.drop"
        for added in capabilities.add:
            if added in DEFAULT_CAPABILITIES and added != "NET_BIND_SERVICE":
                yield f"container {container.name} must not add the capability {added}"


RESTRICTED = (
    volume_types,
    privilege_escalation,
    run_as_non_root,
    run_as_user,
    seccomp_required,
    drop_capabilities,
)
