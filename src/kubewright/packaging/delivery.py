"""The two ways in which a module's code reaches its Pods."""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kubewright import make
from kubewright.capability.module import Module, installed_name
from kubewright.errors import InputError
from kubewright.packaging import archive, image
from kubewright.packaging.assembly import Recipe
from kubewright.packaging.boot import REQUIREMENTS
from kubewright.packaging.workloads import Launch

# In base64 this is 1 MiB, which leaves room for the rest of the Secret in a request.
MAX_BYTES = 768 * 1024
_FOLDER = "/etc/kubewright/code"
_KEY = "code.tar.gz"


def in_image(module: Module, arguments: Sequence[str]) -> Recipe:
    return Recipe(module, Launch(image.ENTRYPOINT, arguments, {}, image.CODE))


def in_secret(
    module: Module, arguments: Sequence[str], files: Mapping[str, bytes], requirements: Sequence[Requirement]
) -> Recipe:
    """The Secret is named for its contents, so old Pods keep their own code during a rollout."""
    needed = "".join(f"{_without_source(each)}\n" for each in requirements)
    data = archive.pack({**files, REQUIREMENTS: needed.encode()}, level=9)
    if len(data) > MAX_BYTES:
        largest = sorted(files, key=lambda name: -len(files[name]))[:3]
        sizes = ", ".join(f"{name} ({len(files[name]) // 1024} KiB)" for name in largest)
        raise InputError(
            f"the module is {len(data) // 1024} KiB compressed, and a Secret takes {MAX_BYTES // 1024} KiB. "
            f"Its largest files are {sizes}. Use --code image"
        )
    digest = hashlib.sha256(data).hexdigest()
    secret = make.secret(f"{installed_name(module)}-code-{digest[:10]}", {_KEY: data}, immutable=True)
    command = [*image.ENTRYPOINT[:-1], "kubewright.packaging.boot", f"{_FOLDER}/{_KEY}", digest]
    return Recipe(module, Launch(command, arguments, {_FOLDER: secret}), (secret,))


def rehearse(files: Mapping[str, bytes], check: Sequence[str]) -> None:
    """Load the module from the packed files alone, by running Python with `check`, as a Pod will have to."""
    with tempfile.TemporaryDirectory() as folder:
        for name, data in files.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        result = subprocess.run(
            [sys.executable, "-P", *check],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    if result.returncode:
        said = result.stderr.strip().replace(f"{Path(folder).resolve()}{os.sep}", "")
        raise InputError(
            f"the module does not load from its packed files ({', '.join(files)}):\n{said}\n"
            "Name a file of the project with --include. Give credentials to the Pods in a Secret. "
            "To import from src/ or the project's top, write TARGET as package.module, not as a file."
        )


def _without_source(requirement: Requirement) -> str:
    """A URL may hold a password, and says nothing that an image could be checked for."""
    if canonicalize_name(requirement.name) == "kubewright":
        return f"kubewright>={metadata.version('kubewright')}"
    marker = f"; {requirement.marker}" if requirement.marker else ""
    return f"{requirement.name}{requirement.specifier}{marker}"
