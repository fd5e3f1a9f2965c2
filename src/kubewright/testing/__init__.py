"""Testing policies, reconcilers and worlds with no cluster. The pytest plugin adds fixtures for a real one.

Names are imported on first use, since pytest loads this package in every project that has it installed.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kubewright.testing.admission import Admitted, admit, assert_idempotent
    from kubewright.testing.cluster import Cluster
    from kubewright.testing.reconciling import Reconciled, reconcile
    from kubewright.testing.snapshot import assert_snapshot

__all__ = ["Admitted", "Cluster", "Reconciled", "admit", "assert_idempotent", "assert_snapshot", "reconcile"]

_NAMES_BY_MODULE = {
    "admission": ("Admitted", "admit", "assert_idempotent"),
    "reconciling": ("Reconciled", "reconcile"),
    "snapshot": ("assert_snapshot",),
    "cluster": ("Cluster",),
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name):
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                value = globals()[name] = getattr(import_module(f"{__name__}.{module}"), name)
                return value
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return __all__
