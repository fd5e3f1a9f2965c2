"""Owner references, by which the garbage collector deletes an object after its owner."""

from __future__ import annotations

from kubewright.model.meta import OwnerReference
from kubewright.model.resource import Resource
from kubewright.model.source import mistake


def owner_reference(
    owner: Resource, *, controller: bool = True, block_deletion: bool = False
) -> OwnerReference:
    """A reference to `owner`, for a child's `metadata.owner_references`.

    The owner must have come from the cluster, and be cluster-scoped or in the child's namespace. A child has
    at most one `controller`. `block_deletion` makes a foreground deletion of the owner wait for the child.
    """
    if not owner.metadata.uid:
        message = (
            f"{owner.kind} {owner.name} has no uid; an owner must be read from the cluster or created first"
        )
        raise mistake(message)
    return OwnerReference(
        api_version=owner.api_version,
        kind=owner.kind,
        name=owner.name,
        uid=owner.metadata.uid,
        controller=controller or None,
        block_owner_deletion=block_deletion or None,
    )
