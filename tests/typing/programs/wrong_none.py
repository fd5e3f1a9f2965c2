from kubewright.api.core_v1 import Container


def unsafe(container: Container) -> list[bool]:
    return [
        container.security_context is None,  # error
        container.resources.limits is None,  # error
        container.args is not None,  # error
        container.security_context.privileged is None,
        not container.resources.limits,
    ]
