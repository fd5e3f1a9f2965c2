"""What the modules written by `kubewright crd import` are made of.

Users commit those modules, so they import from here and not from the packages that define these names.
"""

from kubewright.model.custom import Column, CustomResource
from kubewright.model.declare import (
    Bytes,
    BytesMap,
    Field,
    Given,
    ListOf,
    MapOf,
    Nested,
    QuantityValue,
    Value,
    field,
)
from kubewright.model.view import Model

__all__ = [
    "Bytes",
    "BytesMap",
    "Column",
    "CustomResource",
    "Field",
    "Given",
    "ListOf",
    "MapOf",
    "Model",
    "Nested",
    "QuantityValue",
    "Value",
    "field",
]
