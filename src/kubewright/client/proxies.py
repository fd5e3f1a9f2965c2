"""Which proxy a request goes through, by the rules that kubectl has from Go."""

from __future__ import annotations

import os
from importlib.util import find_spec
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from kubewright.errors import InputError


def proxy_for(url: str, configured: str = "") -> str | None:
    """`configured` if there is one; else the environment's, unless the host is loopback or in `NO_PROXY`."""
    target = urlsplit(url)
    proxy, setting = configured, "proxy-url"
    if not proxy:
        setting = f"{target.scheme.upper()}_PROXY"
        proxy = _variable(setting)
        port = target.port or (443 if target.scheme == "https" else 80)
        rules = ["localhost", "127.0.0.0/8", "::1", *_variable("NO_PROXY").lower().split(",")]
        if not proxy or any(_covers(rule.strip(), target.hostname or "", port) for rule in rules):
            return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    try:
        parts = urlsplit(proxy)
        usable = parts.scheme in ("http", "https", "socks5") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        # The URL is not shown, since it may hold a password.
        raise InputError(f"{setting} must be an http://, https:// or socks5:// URL")
    if parts.scheme == "socks5" and not find_spec("aiohttp_socks"):
        raise InputError(f"{setting} is a SOCKS proxy, which needs the package aiohttp-socks")
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _covers(rule: str, host: str, port: int) -> bool:
    if rule == "*":
        return True
    rule = rule.removesuffix(f":{port}").strip("[]")
    try:
        return ip_address(host) in ip_network(rule, strict=False)
    except ValueError:
        if host.replace(".", "").isdecimal():
            return False
        domain = rule.removeprefix("*")
        return bool(domain) and (host == domain or host.endswith("." + domain.removeprefix(".")))
