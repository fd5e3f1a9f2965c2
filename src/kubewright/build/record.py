"""The record, kept in an output folder, of the files that builds wrote there."""

from __future__ import annotations

import json
from pathlib import Path

from kubewright.errors import InputError
from kubewright.manifests.paths import file_name_problem
from kubewright.model.source import Location

# No extension: `kubectl apply -f DIR` reads every .json and .yaml file, hidden or not.
NAME = ".kubewright-build"
VERSION = 1

Record = dict[str, list[str]]
"""File names by the name of the world that wrote them."""


def read(folder: Path) -> Record:
    """The record of `folder`, which is empty before the first build."""
    path = folder / NAME
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (ValueError, RecursionError):
        stored = None
    where = Location(str(path), 0)
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise InputError(
            f"this record has version {version}, from a newer Kubewright; upgrade to use it", where
        )
    worlds = stored.get("worlds") if version == VERSION else None
    if not isinstance(worlds, dict) or not all(map(_is_file_list, worlds.values())):
        raise InputError(
            "this record of earlier builds is damaged. Restore it, or delete it and any stale manifests",
            where,
        )
    return worlds


def _is_file_list(names: object) -> bool:
    return isinstance(names, list) and all(isinstance(n, str) and not file_name_problem(n) for n in names)


def encode(record: Record) -> bytes:
    worlds = {world: sorted(names) for world, names in sorted(record.items()) if names}
    return json.dumps({"version": VERSION, "worlds": worlds}, indent=2).encode() + b"\n"
