import ast
import random
import re
from pathlib import Path

import pytest

import kubewright
from kubewright import Module, make, policies
from kubewright.api.apps_v1 import Deployment
from kubewright.api.core_v1 import Pod, Service
from kubewright.errors import DefinitionError
from kubewright.testing import admit, assert_idempotent
from tests.policies.pods import compliant, random_pod

DIGEST = "@sha256:" + "a" * 64


def pod(image="a:1", labels=None, spec=None, **container):
    containers = [{"name": "web", "image": image, **container}]
    return Pod.wrap(
        {"metadata": {"name": "a", "labels": labels or {}}, "spec": {"containers": containers} | (spec or {})}
    )


def service(**spec):
    return Service.wrap({"metadata": {"name": "a"}, "spec": spec})


def test_defaults_bring_a_bare_pod_to_the_restricted_level():
    module = Module("test", [policies.restricted_defaults(), policies.pod_security("restricted")])
    assert admit(module, compliant(bare=True)).allowed
    old = admit(module, compliant(bare=True)).object
    debugged = Pod.wrap(
        old.raw | {"spec": old.raw["spec"] | {"ephemeralContainers": [{"name": "d", "image": "a"}]}}
    )
    assert admit(module, debugged, old=old, subresource="ephemeralcontainers").allowed


def test_defaults_override_nothing():
    chance, policy = random.Random(1), policies.restricted_defaults()
    assert admit(policy, compliant()).patch == []
    for _ in range(100):
        raw = random_pod(chance, bare=True)
        for step in admit(policy, raw).patch:
            before = raw
            for key in step["path"].split("/")[1:]:
                before = before[int(key)] if isinstance(before, list) and before else (before or {}).get(key)
            assert before in (None, []), step
        assert_idempotent(policy, raw)


def test_defaults_do_not_contradict_a_root_user():
    result = admit(policies.restricted_defaults(), pod(spec={"securityContext": {"runAsUser": 0}}))
    assert result.object.spec.containers[0].security_context.run_as_non_root is None


@pytest.mark.parametrize(
    ("image", "allowed"),
    [
        ("registry.example.com/web:1", True),
        ("REGISTRY.example.com/a/b" + DIGEST, True),
        ("mirror.example.com:5000/team/web", True),
        ("mirror.example.com:5000/team", True),
        ("nginx", True),
        ("index.docker.io/library/nginx:1", True),
        ("registry.example.com.evil.example/web", False),
        ("evil-registry.example.com/web", False),
        ("evil.example/registry.example.com/web", False),
        ("registry.example.com:444/web", False),
        ("registry.example.com@evil.example/web", False),
        ("mirror.example.com:5000/team-b/web", False),
        ("mirror.example.com:5000/team/../other", False),
        ("someone/nginx", False),
        ("registry.example.com/web\n", False),
        (None, False),
    ],
)
def test_allowed_registries(image, allowed):
    policy = policies.allowed_registries(
        "registry.example.com/", "mirror.example.com:5000/team", "docker.io/library"
    )
    result = admit(policy, pod(image))
    assert (result.allowed, result.errors) == (allowed, [])


def test_an_image_volume_is_an_image():
    volumes = [{"name": "v", "image": {"reference": "other.example.com/a:1"}}]
    result = admit(policies.allowed_registries("docker.io"), pod(spec={"volumes": volumes}))
    assert result.messages == ["volume v: image other.example.com/a:1 is not from docker.io"]


@pytest.mark.parametrize(
    ("image", "by_default", "by_digest"),
    [
        ("a", False, False),
        ("a:latest", False, False),
        ("registry.example.com:5000/a", False, False),
        ("a:1.2", True, False),
        ("a:latest" + DIGEST, True, True),
        ("a@sha256:short", False, False),
    ],
)
def test_no_floating_tags(image, by_default, by_digest):
    assert admit(policies.no_floating_tags(), pod(image)).allowed == by_default
    assert admit(policies.no_floating_tags(require_digest=True), pod(image)).allowed == by_digest


def test_an_old_object_can_be_updated_but_not_made_worse():
    policy, old = policies.no_floating_tags(), pod("a:latest")
    assert admit(policy, pod("a:latest", {"team": "a"}), old=old).allowed
    assert not admit(policy, pod("b:latest"), old=old).allowed


def test_required_labels():
    values = {"tier": ["web", "db"], "cost": re.compile(r"\d+")}
    policy = policies.required_labels("team", values=values, kinds=[Pod, Deployment])
    good = {"team": "a", "tier": "db", "cost": "12"}
    assert admit(policy, pod(labels=good)).allowed
    assert admit(policy, pod(labels={"team": "", "tier": "cache", "cost": "12x"})).messages == [
        "the label team is required",
        "the label tier must be one of web, db, not 'cache'",
        r"the label cost must match \d+, and '12x' does not",
    ]
    assert not admit(policy, pod(), old=pod(labels=good)).allowed
    assert admit(policy, Deployment(name="a")).outcomes == {"required-labels/deployments": "denied"}


@pytest.mark.parametrize(
    ("given", "missing"),
    [
        (pod(resources={}), ["requests.cpu", "requests.memory", "limits.memory"]),
        (pod(resources={"limits": {"cpu": 1, "memory": "1Gi"}}), []),
        (pod(resources={"requests": {"cpu": "0"}, "limits": {"cpu": 1, "memory": "1Gi"}}), ["requests.cpu"]),
        (pod(resources={"requests": {"cpu": 0.5, "memory": "lots"}}), ["requests.memory", "limits.memory"]),
        (pod(spec={"resources": {"limits": {"cpu": "1", "memory": "1Gi"}}}), []),
        (pod(spec={"containers": [], "ephemeralContainers": [{"name": "debug"}]}), []),
    ],
)
def test_required_resources(given, missing):
    messages = admit(policies.required_resources(), given).messages
    assert messages == [f"container web must set resources.{field}" for field in missing]


def test_no_node_ports():
    usual, strict = policies.no_node_ports(), policies.no_node_ports(load_balancers=True)
    closed = {"type": "LoadBalancer", "allocateLoadBalancerNodePorts": False}
    specs = [
        {},
        {"type": "NodePort"},
        {"type": "LoadBalancer"},
        closed,
        closed | {"ports": [{"nodePort": 30000}]},
    ]
    assert [admit(usual, service(**spec)).allowed for spec in specs] == [True, False, True, True, True]
    assert [admit(strict, service(**spec)).allowed for spec in specs] == [True, False, False, True, False]
    assert not admit(usual, service(type="NodePort"), old=service()).allowed


def test_no_external_ips():
    policy = policies.no_external_ips(allowed=["192.0.2.0/24"], enforcement="warn")
    result = admit(policy, service(externalIPs=["192.0.2.7", "198.51.100.1", "2001:db8::1", "junk"]))
    assert (result.allowed, len(result.warnings)) == (True, 3)
    assert not admit(policies.no_external_ips(), service(externalIPs=["192.0.2.7"])).allowed


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: policies.allowed_registries(),
        lambda: policies.allowed_registries(["registry.example.com"]),
        lambda: policies.allowed_registries("https://registry.example.com"),
        lambda: policies.allowed_registries("*.example.com"),
        lambda: policies.allowed_registries("team"),
        lambda: policies.no_floating_tags(tags="latest"),
        lambda: policies.required_labels(["team"]),
        lambda: policies.required_labels("team", kinds=Pod),
        lambda: policies.required_resources(limits="cpu"),
        lambda: policies.no_external_ips(allowed=["192.0.2.1/24"]),
    ],
)
def test_a_mistaken_setting_is_refused(mistake):
    with pytest.raises(DefinitionError):
        mistake()


def test_the_library_uses_only_public_names():
    public = {*kubewright.__all__, *make.__all__, *kubewright.errors.__all__}
    for path in Path(policies.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and re.match(
                r"kubewright\.(?!policies|api\.[a-z])", node.module
            ):
                assert {alias.name for alias in node.names} <= public, path
            assert not (isinstance(node, ast.Attribute) and re.match(r"_[a-z]", node.attr)), path


def test_a_value_of_the_wrong_type_breaks_no_policy():
    # Files, unlike requests, have not been through the API server's decoder.
    container = {"name": "app", "image": 1.4, "securityContext": {"capabilities": {"add": [None]}}}
    module = Module("m", [policies.restricted_defaults(), policies.no_floating_tags()])
    result = admit(module, Pod.wrap({"spec": {"containers": [container]}}))
    assert result.messages == ["container app: image 1.4 has no tag; give it a version or a digest"]
