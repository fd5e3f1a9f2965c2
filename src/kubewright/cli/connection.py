"""The options of every command that reaches a cluster."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from kubewright.errors import KubewrightError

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


def confirm(plan: str, yes: bool) -> None:
    """Say what is about to change in which cluster, and go on only if the user agrees or said `--yes`."""
    click.echo(plan, err=True)
    if yes:
        return
    try:
        agreed = click.confirm("Go on?", err=True)
    except click.Abort:
        agreed = False
        click.echo(err=True)
    if not agreed:
        raise KubewrightError("nothing was changed. To go on without being asked, pass --yes")
