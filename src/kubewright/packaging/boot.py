"""Starting a module whose code is in a Secret: `python -m kubewright.packaging.boot ARCHIVE SHA256 ...`.

A package runs this in an image that may have another version of Kubewright, so these arguments and the
archive's layout are permanent.
"""

from __future__ import annotations

import hashlib
import io
import os
import runpy
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from kubewright.errors import InputError

REQUIREMENTS = ".requirements"
"""In the archive, beside the project's files: one requirement a line."""


def unpack(archive: Path, digest: str, folder: Path) -> None:
    """Raises InputError if the archive is not the one that was packaged, or the image cannot run it."""
    data = archive.read_bytes()
    if (found := hashlib.sha256(data).hexdigest()) != digest:
        raise InputError(
            f"the code in {archive} is not what was packaged: its SHA-256 is {found}, not {digest}"
        )
    with tarfile.open(fileobj=io.BytesIO(data)) as files:
        for member in files:
            path = (folder / member.name).resolve()
            if member.isfile() and path.is_relative_to(folder.resolve()):
                content = files.extractfile(member)
                assert content is not None
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())
    if lacking := list(_lacking((folder / REQUIREMENTS).read_text().splitlines())):
        raise InputError(
            f"the runtime image lacks {', '.join(lacking)}. "
            "Build it again with `kubewright package --code secret --push`"
        )


def _lacking(requirements: list[str]) -> Iterator[str]:
    for requirement in map(Requirement, requirements):
        if requirement.marker and not requirement.marker.evaluate():
            continue
        try:
            version = metadata.version(requirement.name)
        except metadata.PackageNotFoundError:
            yield f"{requirement.name}{requirement.specifier}"
        else:
            if not requirement.specifier.contains(version, prereleases=True):
                yield f"{requirement.name}{requirement.specifier} (it has {version})"


def main() -> None:
    _, archive, digest, *arguments = sys.argv
    # The same folder after a restart, so that a crash loop does not fill the volume.
    folder = Path(tempfile.gettempdir(), f"kubewright-{digest[:16]}")
    try:
        unpack(Path(archive), digest, folder)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    os.chdir(folder)
    sys.argv[1:] = arguments
    runpy.run_module("kubewright", run_name="__main__")


if __name__ == "__main__":
    main()
