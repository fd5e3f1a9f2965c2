"""The command line. Each command is `command` in a module of its own, imported only when it is run."""

from kubewright.cli.group import main

__all__ = ["main"]
