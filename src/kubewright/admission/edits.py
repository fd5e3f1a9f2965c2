"""The edits of a review's mutators, and the one patch that comes of them."""

from __future__ import annotations

from typing import Any

from kubewright.admission.review import Review
from kubewright.model.guards import Journal
from kubewright.model.json import clone, same
from kubewright.model.node import plain
from kubewright.model.patch import diff


class Edit(Journal):
    """One mutator's writes, which are kept or taken back as a whole."""

    __slots__ = ("_exposed", "_private", "_review", "raw")

    def __init__(self, review: Review, private: bool) -> None:
        super().__init__()
        self._review = review
        self._private = private
        self._exposed = False
        # A thread outlives its deadline, so it must never hold the shared object.
        self.raw: dict[str, Any] = clone(review.subject()) if private else review.subject()

    def expose(self, value: Any) -> Any:
        self._exposed = True
        return super().expose(value)

    def keep(self) -> bool:
        """Accept the writes, and say whether they changed anything. Raises TypeError if they are not JSON."""
        if not self.changed():
            return False
        if self._exposed:
            # Through `raw`, a handler can put in anything, even a constant that the next one would edit.
            settled = plain(self.raw)
            if not isinstance(settled.get("metadata") or {}, dict):
                raise TypeError("metadata must be a dict")
            self._review.replace_subject(settled)
        elif self._private:
            self._review.replace_subject(self.raw)
        return True

    def drop(self) -> None:
        if not self._private:
            self.undo()
            # An async handler that ignores its cancellation still holds the object.
            self._review.replace_subject(clone(self.raw))


def patch(review: Review, annotations: dict[str, str]) -> list[dict[str, Any]]:
    """The JSON Patch from the object as sent to the object as edited, with `annotations` added."""
    original = None if review.operation == "DELETE" else review.original()
    if original is None:
        return []
    edited = review.subject()
    if review.subresource == "ephemeralcontainers":
        edited = _with_new_ephemeral_containers(original, edited, review.old() or {})
    elif annotations and not review.subresource:
        metadata = edited.get("metadata") or {}
        present = metadata.get("annotations")
        if not isinstance(present, dict):
            present = {}
        edited = edited | {"metadata": metadata | {"annotations": present | annotations}}
    review.replace_subject(edited)
    return diff(original, edited)


def _with_new_ephemeral_containers(
    original: dict[str, Any], edited: dict[str, Any], old: dict[str, Any]
) -> dict[str, Any]:
    """`original` with only the edits to the containers being added. Nothing else of a Pod may change."""
    existing = {container.get("name") for container in _ephemeral_containers(old)}
    sent = _ephemeral_containers(original)
    wanted = [container for container in sent if container.get("name") in existing]
    wanted += [
        container for container in _ephemeral_containers(edited) if container.get("name") not in existing
    ]
    if same(sent, wanted):
        return original
    return original | {"spec": (original.get("spec") or {}) | {"ephemeralContainers": wanted}}


def _ephemeral_containers(pod: dict[str, Any]) -> list[dict[str, Any]]:
    spec = pod.get("spec")
    listed = spec.get("ephemeralContainers") if isinstance(spec, dict) else None
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []
