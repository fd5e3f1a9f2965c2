"""Everything that was added to one world, shared by its files and sections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kubewright.api._catalog import is_namespaced
from kubewright.model.resource import Resource
from kubewright.model.source import Location
from kubewright.model.view import peek
from kubewright.references.identity import Key

Stage = Literal["add", "build", "write"]


@dataclass(eq=False, slots=True)
class Level:
    """What a world, a file or a section passes down. `file` is empty for a world."""

    parent: Level | None
    file: str
    namespace: str | None
    labels: dict[str, str | None]
    annotations: dict[str, str | None]
    write: bool
    hooks: dict[Stage, list[Callable[..., Any]]] = field(default_factory=dict)

    def outward(self) -> list[Level]:
        return [self, *self.parent.outward()] if self.parent else [self]

    def hooks_for(self, stage: Stage) -> list[Callable[..., Any]]:
        """Innermost first, so that a world's hook has the last word."""
        own = self.hooks.get(stage, [])
        return own + self.parent.hooks_for(stage) if self.parent else own


class Member(NamedTuple):
    """An added object. `placed` tells that its namespace was the file's doing, and its scope unknown then."""

    obj: Resource
    level: Level
    location: Location
    write: bool
    after: Sequence[Resource]
    placed: bool


@dataclass(eq=False, slots=True)
class State:
    name: str
    location: Location
    provenance: tuple[str, ...]
    restart_on_change: bool
    kustomization: bool
    files: dict[str, tuple[Level, Location]] = field(default_factory=dict)
    members: list[Member] = field(default_factory=list)
    named: dict[tuple[str, str, str], list[Resource]] = field(default_factory=dict)
    externals: list[Resource] = field(default_factory=list)
    references: list[Resource] = field(default_factory=list)
    notes: list[tuple[Location, str]] = field(default_factory=list)
    rendering: bool = False

    def find(self, key: Key) -> list[Resource]:
        """The added and external objects that `key` may mean. With no namespace, it means any."""
        namesakes = [
            obj for obj in self.named.get((key.group, key.kind, key.name), []) if obj.name == key.name
        ]
        exact = [obj for obj in namesakes if obj.namespace == key.namespace]
        return exact or [obj for obj in namesakes if None in (obj.namespace, key.namespace)]

    def reindex(self) -> None:
        """Catch up with objects that were renamed after they were added."""
        self.named.clear()
        for obj in (*(member.obj for member in self.members), *self.externals):
            self.index(obj)

    def index(self, obj: Resource) -> None:
        key = key_of(obj)
        self.named.setdefault((key.group, key.kind, key.name), []).append(obj)


def key_of(obj: Resource) -> Key:
    return Key(str(obj.api_version).rpartition("/")[0], str(obj.kind), obj.namespace, str(obj.name))


def known_scope(obj: Resource) -> bool | None:
    """Whether an object is namespaced, or None if only its CRD can tell."""
    kind = getattr(obj, "__kind__", None)
    if kind is not None and peek(obj).get("kind", kind.kind) == kind.kind:
        return bool(kind.namespaced)
    return is_namespaced(str(obj.api_version), str(obj.kind))
