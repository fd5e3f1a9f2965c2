"""Notes about input that was left out. They fail nothing."""

from __future__ import annotations

import click

from kubewright.check.formats import printable
from kubewright.model.source import Location


def note(location: Location, message: str) -> None:
    click.echo(printable(f"{location}: note: {message}"), err=True)
