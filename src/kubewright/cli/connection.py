"""The options of every command that reaches a cluster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def connection_options(command: F) -> F:
    """Add the parameters `kubeconfig` and `context`, each a `str | None`, as `connect` takes them."""
    kubeconfig = click.option(
        "--kubeconfig",
        type=click.Path(dir_okay=False),
        metavar="FILE",
        help="The kubeconfig file to use.",
    )
    context = click.option("--context", metavar="NAME", help="The kubeconfig context to use.")
    return kubeconfig(context(command))
