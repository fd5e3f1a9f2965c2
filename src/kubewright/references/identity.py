"""What names an object, whatever API version it is written in."""

from __future__ import annotations

from typing import Any, NamedTuple

from kubewright.references.reading import Json, mapping, text


class Key(NamedTuple):
    """An object's identity. `namespace` is None if it has none, or leaves it to whoever applies it."""

    group: str
    kind: str
    namespace: str | None
    name: str

    def __str__(self) -> str:
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind} {name}".strip()


class External(NamedTuple):
    """An object managed elsewhere, with the `keys` of a ConfigMap or Secret, or the `ports` of a Service.

    Ports are as in `spec.ports`. With None, any key or port passes.
    """

    key: Key
    keys: tuple[str, ...] | None = None
    ports: list[Json] | None = None


def identify(raw: Any) -> Key:
    """The key of an object as written. Parts that are missing are empty."""
    raw = mapping(raw)
    metadata = mapping(raw.get("metadata"))
    group = text(raw, "apiVersion").rpartition("/")[0]
    return Key(group, text(raw, "kind"), text(metadata, "namespace") or None, text(metadata, "name"))


def defined_kind(crd: Json) -> tuple[str, str]:
    """The group and kind that a CustomResourceDefinition defines."""
    spec = mapping(crd, "spec")
    return text(spec, "group"), text(mapping(spec, "names"), "kind")
