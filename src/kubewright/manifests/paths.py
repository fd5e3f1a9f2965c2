"""The names that an output file may have."""

from __future__ import annotations

KUSTOMIZATION = "kustomization.yaml"

_UNPORTABLE = '\\:*?"<>|'


def file_name_problem(name: str) -> str | None:
    """Why `name` cannot be a file inside an output folder, on some system; None if it can."""
    parts = name.split("/")
    if name.startswith("/") or ".." in parts:
        return "it would leave the output folder; use a relative name without '..'"
    if found := [character for character in name if character in _UNPORTABLE or not character.isprintable()]:
        return f"it contains {found[0]!r}; separate folders with '/' and use plain characters"
    if any(not part or part.startswith(".") for part in parts):
        return "no part of it may be empty or start with '.'"
    if any(len(part.encode()) > 255 for part in parts):
        return "a part of it is over 255 bytes"
    if not name.endswith((".yaml", ".yml")):
        return "it must end in .yaml or .yml, or kubectl would skip it"
    return None
