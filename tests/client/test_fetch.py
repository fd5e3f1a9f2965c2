import asyncio
import json

import pytest
from aiohttp import web

from kubewright import fetch
from kubewright.api.core_v1 import ConfigMap
from kubewright.errors import DefinitionError, FetchError


async def test_json_both_ways(server):
    server.answers.append(web.json_response({"id": 7}, status=201, headers={"X-Trace": "a"}))
    answer = await fetch(
        f"{server.url}/hooks?a=1",
        query={"b": "&"},
        json=ConfigMap(name="a"),
        authority=server.folder / "ca.crt",
    )
    assert (answer.ok, answer.status, answer.json(), answer.headers["x-trace"]) == (True, 201, {"id": 7}, "a")
    [seen] = server.seen
    assert (seen.method, seen.path, seen.headers["Content-Type"]) == (
        "POST",
        "/hooks?a=1&b=%26",
        "application/json",
    )
    assert json.loads(seen.body)["kind"] == "ConfigMap"
    assert "Authorization" not in seen.headers


@pytest.mark.parametrize("status", [302, 404, 503])
async def test_any_status_is_returned_as_it_is(server, status):
    server.answers.append(web.Response(status=status, text="no", headers={"Location": "/other"}))
    answer = await fetch(server.url, authority=(server.folder / "ca.crt").read_bytes())
    assert (answer.ok, answer.status, answer.text, len(server.seen)) == (False, status, "no", 1)
    with pytest.raises(FetchError, match="not JSON"):
        answer.json()


async def test_failures_name_the_host_alone(server):
    url = server.url.replace("//", "//ada:hunter2@") + "/hunter2?key=hunter2"
    trusting = {"authority": server.folder / "ca.crt"}
    server.answers += [web.Response(body=bytes(2000)), lambda request: asyncio.Event().wait()]
    for options, cause in [
        ({}, "not trusted"),
        (trusting | {"max_bytes": 1000}, "over max_bytes"),
        (trusting | {"timeout": 0.2}, "no answer came in time"),
    ]:
        with pytest.raises(FetchError, match=f"cannot GET {server.url}: .*{cause}") as failure:
            await fetch(url, **options)
        assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize("url", ["", "example.com/a", "file:///a", "https://", "https://[", None])
async def test_a_bad_url(url):
    with pytest.raises(DefinitionError, match="starts with http"):
        await fetch(url)
