"""Python names for whatever a schema calls its groups, kinds and fields."""

from __future__ import annotations

import itertools
import keyword
import re
import unicodedata
from collections.abc import Container, Iterable

# In order: a plural acronym (podIPs), an acronym with a version (IPv6), an acronym, a word, a number.
_WORD = re.compile(
    r"[A-Z]{2,}s(?![a-z])|[A-Z]{2,}v\d+|[A-Z]+?(?=V\d)|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z][a-z\d]*|\d+[a-z]*"
)
_SINGULAR = (
    (r"(ss|us|[sx]is|alias|series|kubernetes|\btls|\bdns|\bcors|\baws|\bos|nfs)$", r"\1"),
    (r"ies$", "y"),
    (r"(ss|[^a]ch|tch|sh|x|alias|status)es$", r"\1"),
    (r"(?<=.)s$", ""),
)


def words(text: str) -> list[str]:
    """The ASCII words of `text`. Text that has none, such as `=~`, is spelt by its characters' names."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    spelt = (unicodedata.name(character, "") for character in text[:4])
    return _WORD.findall(plain) or _WORD.findall(" ".join(spelt).lower()) or ["unnamed"]


def snake(wire: str) -> str:
    name = "_".join(words(wire)).lower()
    return f"n{name}" if name[0].isdigit() else name


def pascal(text: str, *, singular: bool = False) -> str:
    parts = words(text)
    if singular:
        parts[-1] = _singular(parts[-1])
    name = "".join(part[0].upper() + part[1:] for part in parts)
    return f"N{name}" if name[0].isdigit() else name


def _singular(word: str) -> str:
    for ending, replacement in _SINGULAR:
        result, count = re.subn(ending, replacement, word, flags=re.IGNORECASE)
        if count:
            return result
    return word


def unused(name: str, taken: Container[str], separator: str = "") -> str:
    """`name`, or else `name` with the first number that makes it free."""
    numbered = (f"{name}{separator}{number}" for number in itertools.count(2))
    return next(found for found in itertools.chain([name], numbered) if found not in taken)


def escaped(name: str, reserved: Container[str] = ()) -> str:
    return f"{name}_" if keyword.iskeyword(name) or name in reserved else name


def attribute_names(wires: Iterable[str], reserved: Container[str]) -> dict[str, str]:
    """A distinct attribute for each wire name.

    Of several that read alike (`fooBar`, `foo-bar`) the alphanumeric one keeps the plain name, whatever
    the order of the schema.
    """
    wanted = {wire: escaped(snake(wire), reserved) for wire in sorted(wires, key=_plainness)}
    taken = set(wanted.values())
    given: set[str] = set()
    names = {}
    for wire, name in wanted.items():
        names[wire] = unused(name.rstrip("_"), taken | {name.rstrip("_")}, "_") if name in given else name
        given.add(names[wire])
        taken.add(names[wire])
    return names


def _plainness(wire: str) -> tuple[bool, bool, str]:
    return not (wire.isascii() and wire.isalnum()), not wire[:1].islower(), wire


def module_name(group: str, version: str) -> str:
    name = re.sub(r"[^a-z0-9]", "_", f"{group}_{version}".lower())
    return f"n{name}" if name[0].isdigit() else name
