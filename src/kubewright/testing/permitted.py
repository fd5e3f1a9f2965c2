"""An in-memory cluster that allows a module exactly what it declares, as its RBAC rules will."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

from kubewright.capability.module import Module
from kubewright.capability.permissions import cached_kinds, explaining, needs_line
from kubewright.capability.protocols import Cache
from kubewright.context.offline import Offline
from kubewright.model.resource import Resource
from kubewright.model.source import mistake

R = TypeVar("R", bound=Resource)


class Permitted(Offline):
    def __init__(self, module: Module, objects: Iterable[dict[str, Any]]) -> None:
        super().__init__(objects)
        self._module = module
        self.client = explaining(self.client, module, enforce=True)

    def cache(self, kind: type[R]) -> Cache[R]:
        if kind.__kind__ not in cached_kinds(self._module):
            line = needs_line(kind.__kind__, "list", "watch")
            raise mistake(f"the module does not watch {kind.__kind__.plural}. Add: {line}")
        return super().cache(kind)
