"""The options that `serve` and `dev` share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


def serving_options(command: F) -> F:
    """Add the parameters `overrides` and `log_level`."""
    overrides = click.option(
        "--enforcement",
        "overrides",
        multiple=True,
        metavar="ID=MODE",
        envvar="KUBEWRIGHT_ENFORCEMENT",
        show_envvar=True,
        help="Set a handler or capability to deny, warn or off; ID@NAMESPACE for one namespace. Repeatable.",
    )
    log_level = click.option(
        "--log-level",
        type=click.Choice(["debug", "info", "warning", "error"], case_sensitive=False),
        default="info",
        show_default=True,
        envvar="KUBEWRIGHT_LOG_LEVEL",
        show_envvar=True,
        help="At debug, the log says why each binding did not match.",
    )
    return overrides(log_level(command))
