"""What the module's account may do to its webhook configurations, on the real API server."""

import pytest

from kubewright.api.admissionregistration_v1 import ValidatingAdmissionPolicy
from kubewright.api.core_v1 import Secret
from kubewright.errors import Forbidden
from tests.support.self_issuing import installed
from tests.support.wait import eventually

HOOK = "/webhooks/0"
OWNER = {"apiVersion": "v1", "kind": "Namespace", "name": "gone", "uid": "gone"}
BUNDLE = {"op": "add", "path": f"{HOOK}/clientConfig/caBundle", "value": "YQ=="}


def put(path, value):
    return {"op": "add", "path": path, "value": value}


def forbidden_edits(configuration):
    twin = {**configuration.webhooks[0].raw, "name": "twin.example.com"}
    return [
        put(f"{HOOK}/rules/0/resources/-", "secrets"),
        put(f"{HOOK}/namespaceSelector", {}),
        put(f"{HOOK}/objectSelector", {}),
        put(f"{HOOK}/failurePolicy", "Ignore"),
        put(f"{HOOK}/timeoutSeconds", 30),
        put(f"{HOOK}/matchConditions", [{"name": "never", "expression": "false"}]),
        put(f"{HOOK}/name", "other.example.com"),
        put(f"{HOOK}/clientConfig/service/name", "other"),
        put(f"{HOOK}/clientConfig/service/path", "/other"),
        put(f"{HOOK}/clientConfig", {"url": "https://127.0.0.1/"}),
        put("/webhooks/-", twin),
        put("/metadata/labels", {"a": "b"}),
        put("/metadata/annotations", {"a": "b"}),
        put("/metadata/finalizers", ["example.com/hold"]),
        put("/metadata/ownerReferences", [OWNER]),
        {"op": "remove", "path": f"{HOOK}/clientConfig/service/path"},
        {"op": "remove", "path": f"{HOOK}/rules"},
        {"op": "remove", "path": HOOK},
        {"op": "remove", "path": "/webhooks"},
    ]


async def refusal(request):
    try:
        await request
    except Forbidden as error:
        return error.message
    return ""


@pytest.fixture
async def it(cluster, namespace):
    async with installed(cluster, namespace) as installation:
        await installation.register()
        yield installation


async def test_the_module_changes_the_bundle_and_nothing_else(it):
    async with it.as_module() as module:
        trial = module.with_options(dry_run=True)
        for configuration in it.configurations():
            edits = forbidden_edits(configuration)

            async def guarded(configuration=configuration, edits=edits):
                return "may change the caBundle" in await refusal(trial.patch(configuration, edits[:1]))

            await eventually(guarded)
            for edit in edits:
                message = await refusal(trial.patch(configuration, [edit, BUNDLE][: 1 + ("value" in edit)]))
                assert "may change the caBundle of its configuration, but not" in message, edit
            for value in ("YQ==", "Yg==", ""):
                patched = await module.patch(configuration, [{**BUNDLE, "value": value}])
                assert patched.webhooks[0].client_config.raw.get("caBundle", "") == value
            widened = await it.admin.patch(configuration, edits[:1])
            assert "secrets" in widened.webhooks[0].rules[0].resources


async def test_the_module_has_no_right_beyond_its_own_configurations(it):
    async with it.as_module() as module:
        for configuration in it.configurations():
            kind = type(configuration)
            assert await refusal(module.get(kind, "another"))
            assert await refusal(module.list(kind))
            assert await refusal(module.create(configuration))
            assert await refusal(module.delete(configuration))
        assert await refusal(module.delete(ValidatingAdmissionPolicy, it.name))
        assert await refusal(module.list(Secret, namespace=it.namespace))


async def test_the_policy_passes_the_servers_type_check(it):
    async def status():
        policy = await it.admin.get(ValidatingAdmissionPolicy, it.name)
        return policy.status.observed_generation and policy.status

    assert not (await eventually(status)).type_checking.expression_warnings
