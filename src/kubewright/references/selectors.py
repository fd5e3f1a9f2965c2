"""Label selectors, and finding what they select without trying every candidate."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Generic, NamedTuple, TypeVar

from kubewright.references.identity import Key
from kubewright.references.reading import Json, items, mapping, strings, text
from kubewright.references.table import SELECTORS, SERVICE

T = TypeVar("T")


class Selector(NamedTuple):
    """Labels that must be equal, and `matchExpressions` that must hold."""

    labels: Json
    expressions: tuple[Json, ...] = ()

    @classmethod
    def parse(cls, node: Json) -> Selector:
        """Read a LabelSelector."""
        return cls(mapping(node, "matchLabels"), tuple(e for _, e in items(node, "matchExpressions")))

    @property
    def empty(self) -> bool:
        return not self.labels and not self.expressions

    def matches(self, labels: Json) -> bool:
        if not self.labels.items() <= labels.items():
            return False
        return not self.expressions or all(_holds(each, labels) for each in self.expressions)

    def __str__(self) -> str:
        terms = [f"{key}={value}" for key, value in self.labels.items()]
        for expression in self.expressions:
            values = ", ".join(strings(expression, "values"))
            term = f"{expression.get('key')} {expression.get('operator')}"
            terms.append(f"{term} ({values})" if values else term)
        return ",".join(terms)


def _holds(expression: Json, labels: Json) -> bool:
    value, operator = labels.get(text(expression, "key")), text(expression, "operator")
    if operator in ("In", "NotIn"):
        return (value in strings(expression, "values")) == (operator == "In")
    if operator in ("Exists", "DoesNotExist"):
        return (value is not None) == (operator == "Exists")
    return True


def pod_selector(raw: Json, key: Key) -> Selector | None:
    """How a Service, disruption budget or network policy picks its pods, if it names any labels."""
    kind = key[:2]
    if kind not in SELECTORS:
        return None
    spec = mapping(raw, "spec")
    if spec.get("type") == "ExternalName":
        return None
    node = mapping(spec, SELECTORS[kind])
    selector = Selector(node) if kind == SERVICE else Selector.parse(node)
    return None if selector.empty else selector


class LabelIndex(Generic[T]):
    """Values filed under their namespace and labels. A namespace of None may turn out to be any."""

    def __init__(self) -> None:
        # Each value is filed under its own namespace and under "", which stands for all of them.
        self._filed: dict[tuple[str | None, str, str], list[tuple[Json, T]]] = defaultdict(list)

    def add(self, namespace: str | None, labels: Json, value: T) -> None:
        pair = (labels, value)
        for scope in (namespace, ""):
            self._filed[scope, "", ""].append(pair)
            for key, label in labels.items():
                if key and isinstance(label, str):
                    self._filed[scope, key, label].append(pair)

    def select(self, namespace: str | None, selector: Selector) -> Iterator[T]:
        """The values that the selector picks from the point of view of a namespace."""
        for scope in (namespace, None) if namespace else ("",):
            for labels, value in self._fewest(scope, selector):
                if selector.matches(labels):
                    yield value

    def _fewest(self, scope: str | None, selector: Selector) -> list[tuple[Json, T]]:
        """The shortest list that is sure to hold every match."""
        filed = self._filed
        fewest = filed.get((scope, "", ""), [])
        for key, label in selector.labels.items():
            if isinstance(label, str):
                fewest = min(fewest, filed.get((scope, key, label), []), key=len)
        for expression in selector.expressions:
            if expression.get("operator") == "In":
                key, values = text(expression, "key"), dict.fromkeys(strings(expression, "values"))
                lists = [filed.get((scope, key, label), []) for label in values]
                if sum(map(len, lists)) < len(fewest):
                    fewest = [pair for pairs in lists for pair in pairs]
        return fewest
