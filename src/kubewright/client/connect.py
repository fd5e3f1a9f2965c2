"""The way to a client outside a module."""

from __future__ import annotations

import os

from kubewright.client.client import Client
from kubewright.client.http import HttpTransport
from kubewright.client.kubeconfig import Config, load


def connect(kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None) -> Client:
    """A client of the cluster that kubectl would use, or inside a Pod, of the Pod's own.

    Use it as `async with connect() as client`, on one event loop. Raises `InputError` if the kubeconfig
    cannot be used; the first request makes the connection.
    """
    return client_for(load(kubeconfig, context))


def client_for(config: Config) -> Client:
    return Client(HttpTransport(config), namespace=config.namespace)
