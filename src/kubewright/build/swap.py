"""Changing several files of a folder at once.

Everything that takes time or space is done in a staging folder. On Linux that folder then trades places with
the output in one system call. Where it cannot, files are renamed one by one with signals held back, and an
error undoes the renames.
"""

from __future__ import annotations

import os
import shutil
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_STAGING = ".kubewright-staging"
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class Content(NamedTuple):
    data: bytes
    private: bool


Steps = Mapping[str, Content | None]
"""New contents by file name; None removes the file."""


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Wait for other builds into `folder`. The lock is on its parent, since the folder itself is replaced."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            # Some network file systems cannot lock, which is no reason to refuse a build.
            with suppress(OSError):
                descriptor = os.open(folder.parent, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def apply(folder: Path, steps: Steps) -> None:
    """Carry out `steps` in `folder`, an absolute path without links. On OSError nothing has changed."""
    beside, inside = folder.parent / f".{folder.name[:200]}{_STAGING}", folder / _STAGING

    def clean() -> None:
        for staging in (beside, inside):
            shutil.rmtree(staging, ignore_errors=True)

    clean()
    try:
        if not folder.exists():
            _stage(beside, steps)
            beside.rename(folder)
        # One rename is atomic as it is, and leaves the folder the one that shells and mounts hold.
        elif steps and not (len(steps) > 1 and _exchange(folder, beside, steps)):
            _rename_each(folder, inside, steps)
    finally:
        clean()


def _create(path: Path, content: Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    mode = 0o600 if content.private else 0o666
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content.data)
        file.flush()
        # Some file systems report a full disk only now.
        os.fsync(file.fileno())


def _stage(staging: Path, steps: Steps) -> None:
    staging.mkdir(exist_ok=True)
    for name, content in steps.items():
        if content is not None:
            _create(staging / name, content)


def _exchange(folder: Path, staging: Path, steps: Steps) -> bool:
    """Replace `folder` with an edited twin made of hard links. False if that cannot be done here."""
    if sys.platform != "linux" or not _is_replaceable(folder):
        return False
    try:
        shutil.copytree(folder, staging, symlinks=True, copy_function=os.link)
    except OSError:
        return False
    for name in steps:
        (staging / name).unlink(missing_ok=True)
    _stage(staging, steps)
    _prune(staging, steps)

    import ctypes

    rename = getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(rename and rename(_AT_FDCWD, bytes(staging), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0)


def _is_replaceable(folder: Path) -> bool:
    """Whether `folder` is plain output, and not a place that someone works in."""
    return (
        not Path.cwd().is_relative_to(folder)
        and not (folder / ".git").exists()
        and (folder.stat().st_uid, folder.stat().st_gid) == (os.geteuid(), os.getegid())
    )


def _rename_each(folder: Path, staging: Path, steps: Steps) -> None:
    # Staged files have no extension, so that `kubectl apply -R` skips what a killed build leaves.
    plan = [(folder / name, staging / f"new-{i}", staging / f"old-{i}") for i, name in enumerate(steps)]
    staging.mkdir()
    for (path, new, old), content in zip(plan, steps.values(), strict=True):
        if content is not None:
            _create(new, content)
        if path.exists():
            try:
                os.link(path, old)
            except OSError:
                shutil.copy2(path, old)
    done: list[tuple[Path, Path]] = []
    with _signals_held():
        try:
            for path, new, old in plan:
                _put(new, path)
                done.append((old, path))
        except OSError:
            for old, path in done:
                _put(old, path)
            raise
        finally:
            _prune(folder, steps)


def _put(source: Path, path: Path) -> None:
    """Move `source` to `path`; if there is no source, there is to be no `path`."""
    if source.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        source.replace(path)
    else:
        path.unlink()


def _prune(folder: Path, steps: Steps) -> None:
    """Remove the subfolders that the steps left empty."""
    for parent in sorted({parent for name in steps for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (folder / parent).rmdir()


@contextmanager
def _signals_held() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield
