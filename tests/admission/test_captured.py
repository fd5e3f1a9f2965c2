"""Reviews as a real API server sent them."""

import json

import pytest

from kubewright import Module
from kubewright.api.apps_v1 import Deployment
from kubewright.api.autoscaling_v1 import Scale
from kubewright.api.core_v1 import ConfigMap, Namespace, Pod, PodExecOptions, Secret
from tests.support.reviews import ask, mutated

SELECTORS = {
    "benchmark-pod": lambda rules: rules.when(Pod).created(),
    "configmaps-create": lambda rules: rules.when(ConfigMap).created(),
    "deployments-create": lambda rules: rules.when(Deployment).created(),
    "deployments-scale-update": lambda rules: rules.when(Deployment).subresource("scale", Scale),
    "deployments-update": lambda rules: rules.when(Deployment).updated(),
    "namespaces-create": lambda rules: rules.when(Namespace).in_namespace("demo").created(),
    "pods-create": lambda rules: rules.when(Pod).created(),
    "pods-delete": lambda rules: rules.when(Pod).deleted(),
    "pods-exec-connect": lambda rules: rules.when(Pod).subresource("exec", PodExecOptions).connected(),
    "secrets-create": lambda rules: rules.when(Secret).created(),
}


def test_every_review_is_covered(data):
    assert {file.stem for file in (data / "reviews").glob("*.json")} == set(SELECTORS)


@pytest.mark.parametrize("name", SELECTORS)
async def test_a_review_reaches_its_own_binding_alone(data, rules, name):
    body = (data / "reviews" / f"{name}.json").read_bytes()
    sent = json.loads(body)["request"]
    seen = {}
    for other, selector in SELECTORS.items():
        selector(rules).validate(lambda request, other=other: seen.update({other: request}), name=other)
    assert await ask(Module("m", [rules]), "validate", body) == {"uid": sent["uid"], "allowed": True}
    twins = {"benchmark-pod", "pods-create"}
    assert set(seen) == (twins if name in twins else {name})
    request = seen[name]
    assert request.object.raw == (sent["object"] or sent["oldObject"])
    assert type(request.object).__name__ == sent["kind"]["kind"]
    assert (request.old_object and request.old_object.raw) == sent.get("oldObject")
    assert (request.name, request.namespace) == (sent.get("name", ""), sent["namespace"])
    assert (request.operation, request.subresource) == (sent["operation"], sent.get("subResource", ""))
    assert (request.user.username, request.user.groups) == (
        sent["userInfo"]["username"],
        sent["userInfo"]["groups"],
    )
    assert (request.source, request.dry_run, request.options) == (
        "admission",
        False,
        sent.get("options") or {},
    )


@pytest.mark.parametrize("name", sorted(SELECTORS.keys() - {"pods-delete", "pods-exec-connect"}))
async def test_a_patch_changes_only_what_was_edited(data, rules, name):
    body = (data / "reviews" / f"{name}.json").read_bytes()
    SELECTORS[name](rules).mutate(
        lambda request: request.object.metadata.labels.update({"example.com/a": "b"})
    )
    expected = json.loads(body)["request"]["object"]
    expected["metadata"].setdefault("labels", {})["example.com/a"] = "b"
    assert await mutated(Module("m", [rules], annotate=False), body) == expected
