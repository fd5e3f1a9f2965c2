"""Every exception that Kubewright raises on purpose."""

from __future__ import annotations

__all__ = ["ClusterError", "DefinitionError", "InputError", "KubewrightError", "ReadOnlyError"]


class KubewrightError(Exception):
    """The root of the tree. `location` prints as `file:line` when the cause is in a user's file."""

    def __init__(self, message: str, location: object = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InputError(KubewrightError):
    """A file, flag or setting cannot be used. The command line exits with status 2."""


class DefinitionError(InputError, ValueError):
    """A program asks for something that cannot work, such as a key that its ConfigMap lacks."""


class ReadOnlyError(KubewrightError, TypeError):
    """A write to a read-only view: a validator's object, an old object, or one from a cache."""


class ClusterError(KubewrightError):
    """A cluster could not be started or reached, or refused a request."""
