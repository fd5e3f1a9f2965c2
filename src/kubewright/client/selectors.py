"""Selectors, as the text that the API server takes and as predicates for objects in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from kubewright.model.source import mistake

Selection = str | Mapping[str, str] | None
Labels = Mapping[str, str]

_KEY = r"[\w./-]+"
_VALUE = r"[\w.-]*"
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")
_REQUIREMENT = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_KEY})|(?P<key>{_KEY})(?:\s*(?P<sign>==|=|!=|<|>)\s*(?P<value>{_VALUE})"
    rf"|\s+(?P<word>in|notin)\s*\((?P<values>[\w.,\s-]*)\))?)\s*",
    re.ASCII,
)


def label_text(labels: Selection) -> str:
    if labels is None or isinstance(labels, str):
        return labels or ""
    for key, value in _pairs(labels).items():
        # Label selectors have no escapes, so a comma in a value would start another requirement.
        if not (re.fullmatch(_KEY, key) and re.fullmatch(_VALUE, value)):
            raise mistake(f"{key!r}: {value!r} cannot be a label, so it cannot be selected")
    return ",".join(f"{key}={value}" for key, value in labels.items())


def field_text(fields: Selection) -> str:
    if fields is None or isinstance(fields, str):
        return fields or ""
    return ",".join(key + "=" + re.sub(r"([\\,=])", r"\\\1", value) for key, value in _pairs(fields).items())


def _pairs(selection: Mapping[str, str]) -> Mapping[str, str]:
    if not isinstance(selection, Mapping):
        advice = "; give its match_labels" if hasattr(selection, "match_labels") else ""
        raise mistake(f"a selector is text or a mapping, not a {type(selection).__name__}{advice}")
    for key, value in selection.items():
        if not isinstance(value, str):
            raise mistake(f"{key!r}: {value!r} cannot be selected, since only text can")
    return selection


def matcher(selection: Selection) -> Callable[[Labels], bool]:
    """A test of an object's labels, with the meaning that the API server gives the selector."""
    if not isinstance(selection, str):
        wanted = dict(_pairs({} if selection is None else selection)).items()
        return lambda labels: wanted <= labels.items()
    if not selection.strip():
        return lambda labels: True
    tests = [_requirement(part, selection) for part in _COMMA_OUTSIDE_BRACKETS.split(selection)]
    return lambda labels: all(test(labels) for test in tests)


def _requirement(text: str, whole: str) -> Callable[[Labels], bool]:
    match = _REQUIREMENT.fullmatch(text)
    if not match or (match["sign"] in ("<", ">") and not match["value"].isdigit()):
        example = "app=web,tier in (a,b),!legacy"
        raise mistake(f"{whole!r} is not a label selector, such as {example!r}")
    key, operator = match["key"] or match["absent"], match["sign"] or match["word"]
    if not operator:
        return lambda labels: (key in labels) != bool(match["absent"])
    if operator in ("<", ">"):
        bound, sign = int(match["value"]), 1 if operator == ">" else -1
        return lambda labels: labels.get(key, "").isdecimal() and (int(labels[key]) - bound) * sign > 0
    values = {value.strip() for value in (match["value"] or match["values"] or "").split(",")}
    return lambda labels: (labels.get(key) in values) != (operator in ("!=", "notin"))


def field_matcher(text: str) -> Callable[[Mapping[str, Any]], bool]:
    """A test of a raw object by a field selector. Unlike the API server, it takes any field."""
    terms = []
    for term in re.findall(r"(?:\\.|[^,\\])+", text):
        match = re.fullmatch(r"([\w.]+)(!=|==|=)(.*)", term)
        if not match:
            raise mistake(f"{text!r} is not a field selector, such as 'status.phase=Running'")
        terms.append((match[1].split("."), match[2] != "!=", re.sub(r"\\(.)", r"\1", match[3])))
    return lambda raw: all((_field(raw, path) == value) == equal for path, equal, value in terms)


def _field(value: Any, path: list[str]) -> str:
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
