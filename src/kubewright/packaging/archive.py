"""Archives that are the same bytes for the same files."""

from __future__ import annotations

import gzip
import io
import tarfile
from collections.abc import Mapping
from pathlib import PurePosixPath


def pack(files: Mapping[str, bytes], *, under: str = "", level: int = 6) -> bytes:
    """A .tar.gz of `files`, inside the folder `under`, that anybody may read and nobody but root change."""
    paths = {PurePosixPath(under.strip("/"), name): data for name, data in files.items()}
    folders = {folder for path in paths for folder in path.parents if folder.name}
    plain = io.BytesIO()
    with tarfile.open(fileobj=plain, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted({*folders, *paths}):
            entry = tarfile.TarInfo(str(path))
            if path in folders:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
                archive.addfile(entry)
            else:
                entry.size = len(paths[path])
                archive.addfile(entry, io.BytesIO(paths[path]))
    packed = io.BytesIO()
    # Not gzip.compress, whose header names the operating system under some Pythons.
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=level, mtime=0) as stream:
        stream.write(plain.getbuffer())
    return packed.getvalue()
