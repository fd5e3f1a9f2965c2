from ipaddress import ip_network

import pytest

from kubewright import make
from kubewright.api.apps_v1 import Deployment, StatefulSet
from kubewright.api.core_v1 import Node, Pod, Secret
from kubewright.api.gateway_v1 import Gateway
from kubewright.errors import DefinitionError
from tests.support.worlds import app, server

NAME = "app.kubernetes.io/name"
WEB = app(namespace="shop", containers=[server(ports={"http": 8080, "dns": "53/udp"})])
SERVICE = make.service("web", WEB, ports={"http": 80}, namespace="shop")
HTTP = make.port(SERVICE, "http")
GATEWAY = Gateway(name="public", namespace="gateways")
CLAIM = make.persistent_volume_claim("data", size="1Gi", access="RWO")
VOLUME = make.persistent_volume("disk", size="1Gi", access=["RWO", "ROX"], nfs="nfs.example.com:/a")
ROLE = make.cluster_role("reader", rules=[make.rule(Pod, verbs=["get"])])


def test_every_public_name_is_a_documented_function():
    assert [name for name in make.__all__ if not getattr(make, name).__doc__] == []


def test_a_deployment_has_no_defaults():
    assert app().raw["spec"] == {
        "selector": {"matchLabels": {NAME: "web"}},
        "template": {"metadata": {"labels": {NAME: "web"}}, "spec": {"containers": [server().raw]}},
    }
    assert app(replicas=0, max_surge=0).raw["spec"]["strategy"]["rollingUpdate"] == {"maxSurge": 0}
    assert make.service("a", app(selector={"app": "a"})).spec.selector == {"app": "a"}


def test_sidecars_start_before_init_containers_and_can_be_served():
    migrate = make.container("migrate", image="a")
    workload = app(init_containers=[migrate], sidecars=[server("proxy", ports={"proxy": 15000})])
    started = [(c.name, c.restart_policy) for c in workload.spec.template.spec.init_containers]
    assert started == [("proxy", "Always"), ("migrate", None)]
    assert [port.name for port in make.service("a", workload).spec.ports] == ["http", "proxy"]


def test_a_stateful_set_mounts_templates_and_names_its_service():
    db = make.stateful_set(
        "db", service_name="peers", claims=[CLAIM], containers=[server(mounts={"/a": CLAIM})]
    )
    assert "volumes" not in db.spec.template.spec.raw
    assert db.spec.volume_claim_templates[0].name == db.spec.template.spec.containers[0].volume_mounts[0].name
    service = make.headless_service(db)
    assert (service.name, service.raw["spec"]["clusterIP"]) == ("peers", "None")


@pytest.mark.parametrize(
    ("ports", "expected"),
    [
        ({"http": 80}, {"name": "http", "port": 80, "targetPort": "http"}),
        (["dns"], {"name": "dns", "port": 53, "targetPort": "dns", "protocol": "UDP"}),
        ({"http": None}, {"name": "http", "port": 8080, "targetPort": "http"}),
        ({"web": "80->http"}, {"name": "web", "port": 80, "targetPort": "http"}),
        ({"a": "5353->53"}, {"name": "a", "port": 5353, "targetPort": 53, "protocol": "UDP"}),
    ],
)
def test_service_ports(ports, expected):
    assert make.service("a", WEB, ports=ports).raw["spec"]["ports"] == [expected]


def test_addresses():
    assert make.address(SERVICE, "http") == make.address(SERVICE, 80) == "web.shop.svc:80"
    assert make.address(SERVICE, "http", scheme="http") == "http://web.shop.svc"
    assert make.address(SERVICE, "http", scheme="https") == "https://web.shop.svc:80"


def test_a_route_with_matches_filters_and_weights():
    canary = make.port(make.service("canary", WEB), "http")
    rule = make.route_rule(
        "/api", backend={HTTP: 9, canary: 1}, method="GET", rewrite="/", request_headers={"A": "1", "B": None}
    )
    route = make.http_route("a", gateway=GATEWAY, rules=[rule, make.route_rule(redirect="https:")])
    assert route.raw["spec"]["rules"] == [
        {
            "matches": [{"path": {"type": "PathPrefix", "value": "/api"}, "method": "GET"}],
            "filters": [
                {
                    "type": "RequestHeaderModifier",
                    "requestHeaderModifier": {"set": [{"name": "A", "value": "1"}], "remove": ["B"]},
                },
                {
                    "type": "URLRewrite",
                    "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}},
                },
            ],
            "backendRefs": [
                {"name": "web", "namespace": "shop", "weight": 9, "port": 80},
                {"name": "canary", "weight": 1, "port": 8080},
            ],
        },
        {"filters": [{"type": "RequestRedirect", "requestRedirect": {"scheme": "https"}}]},
    ]


def test_a_claim_takes_its_class_from_its_volume_and_otherwise_has_none():
    assert "storageClassName" not in CLAIM.spec.raw
    bound = make.persistent_volume_claim("a", size="1024Mi", access="ROX", volume=VOLUME)
    assert (bound.spec.storage_class_name, bound.spec.volume_name) == ("", "disk")


def test_rules_are_split_by_group_and_by_object():
    rules = make.rule(Pod, Deployment, Secret(name="one"), StatefulSet, verbs=["get"])
    assert [rule.raw for rule in rules] == [
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]},
        {"apiGroups": ["apps"], "resources": ["deployments", "statefulsets"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["one"], "verbs": ["get"]},
    ]


def test_a_network_policy_says_who_may_call_whom():
    def pods(name):
        return {"podSelector": {"matchLabels": {NAME: name}}}

    def namespace(name):
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}

    callers = [app("near", namespace="shop"), app("far", namespace="other"), make.namespace("all")]
    policy = make.network_policy(
        "a", WEB, callers=callers, ports=["dns"], calls=[HTTP, ip_network("10.0.0.0/8")], dns=True
    )
    assert policy.raw["spec"] == pods("web") | {
        "policyTypes": ["Ingress", "Egress"],
        "ingress": [
            {
                "from": [pods("near"), namespace("other") | pods("far"), namespace("all")],
                "ports": [{"port": "dns", "protocol": "UDP"}],
            }
        ],
        "egress": [
            {"to": [pods("web")], "ports": [{"port": "http"}]},
            {"to": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]},
            {"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]},
        ],
    }


def test_no_callers_means_nobody():
    assert make.network_policy("a", None, callers=[]).raw["spec"] == {
        "podSelector": {},
        "policyTypes": ["Ingress"],
    }


def claim(**options):
    return make.persistent_volume_claim("a", **{"size": "1Gi", "access": "RWO", "volume": VOLUME, **options})


MISTAKES = [
    (lambda: make.deployment("a"), "needs containers="),
    (lambda: app(containers=[server(), server()]), "two containers named server"),
    (lambda: app(containers=server()), "containers must be a list"),
    (lambda: app(init_containers=[server("init")]), "cannot have ports"),
    (lambda: app(strategy="Recreate", max_surge=1), "Recreate has no maxSurge"),
    (lambda: app(selector={}), "would select every Pod"),
    (lambda: app(service_account="default"), "must be ServiceAccount, not str"),
    (lambda: app(namespace="a", service_account=make.service_account("b", namespace="b")), "cannot use"),
    (lambda: app(pull_secrets=[make.secret("a")]), "pulls no image"),
    (lambda: app(restricted=True, containers=[server(mounts={"/a": make.host_path("/")})]), "host path"),
    (lambda: make.job("a", containers=[server()], restart="Always"), "Never, OnFailure"),
    (lambda: make.stateful_set("a", containers=[server()], claims=[CLAIM]), "no container mounts"),
    (lambda: make.cron_job("a", containers=[server()], schedule="61 * * * *"), "'61' is not 0 to 59"),
    (lambda: make.cron_job("a", containers=[server()], schedule="@daily", time_zone="Europe/paris"), "Paris"),
    (lambda: make.service("a", WEB, ports={"htp": 80}), "no port 'htp'; it has http, dns. Did you mean http"),
    (lambda: make.service("a", WEB, ports={"http": "80/udp"}), "is UDP"),
    (lambda: make.service("a", WEB, ports=[80]), "ports go by name"),
    (lambda: make.service("a", CLAIM), "must be a Pod or a workload"),
    (lambda: make.service("a", {"app": "a"}, ports=["http"]), "needs a number"),
    (lambda: make.service("a", WEB, ports={}), "has no ports"),
    (lambda: make.service("a", WEB, node_ports={"http": 30080}), "node_ports= needs"),
    (lambda: make.service("a", WEB, type="NodePort", cluster_ip="None"), "cannot be headless"),
    (lambda: make.port(SERVICE, "dns"), "Service web has no port 'dns'; it has http"),
    (lambda: make.port(SERVICE, 8080), "no port 8080; it has 80"),
    (lambda: make.address(make.service("a", WEB), "http"), "has none yet"),
    (lambda: make.ingress("a", backend=SERVICE), "from make.port()"),
    (lambda: make.ingress("a", paths={"api": HTTP}), "must start with /"),
    (lambda: make.http_route("a", gateway=SERVICE, backend=HTTP), "must be Gateway"),
    (lambda: make.route_rule("/", backend=HTTP, redirect="https:"), "either backend="),
    (lambda: make.route_rule("/", redirect="example.com"), "must be a scheme, a host, a path"),
    (lambda: claim(size="10Gi"), "the size 10Gi, and PersistentVolume disk has 1Gi"),
    (lambda: claim(access="RWX"), "the access ReadWriteMany"),
    (lambda: claim(block=True), "the mode Block"),
    (lambda: claim(storage_class="fast"), "the class 'fast'"),
    (lambda: claim(access=["RWOP", "RWO"]), "goes with no other"),
    (lambda: make.persistent_volume("a", size="1Gi", access="RWO", local="/a"), "needs nodes="),
    (lambda: make.persistent_volume("a", size="1Gi", access="RWO"), "exactly one of"),
    (lambda: make.rule(Pod, verbs=["gett"]), "Did you mean get"),
    (lambda: make.rule("pods", verbs=["get"]), "takes kinds such as Pod"),
    (lambda: make.rule(Pod, names=["a"], verbs=["create"]), "create cannot be limited to a name"),
    (lambda: make.role("a", rules=[make.rule(Node, verbs=["get"])]), "use cluster_role"),
    (lambda: make.cluster_role_binding("a", ROLE, subjects=[make.service_account("a")]), "has none yet"),
    (lambda: make.cluster_role_binding("a", make.role("a", rules=[]), subjects=[]), "must be ClusterRole"),
    (lambda: make.horizontal_pod_autoscaler("a", WEB, max_replicas=3, cpu=70), "is ambiguous"),
    (lambda: make.horizontal_pod_autoscaler("a", WEB, min_replicas=4, max_replicas=3), "min_replicas <="),
    (lambda: make.horizontal_pod_autoscaler("a", SERVICE, max_replicas=3), "cannot be scaled"),
    (lambda: make.pod_disruption_budget("a", WEB), "exactly one of"),
    (lambda: make.network_policy("a", WEB), "limits nothing"),
    (lambda: make.network_policy("a", WEB, callers=[app("unplaced")]), "has none yet"),
    (lambda: make.network_policy("a", WEB, callers=["10.0.0.1/8"]), "host bits set"),
    (lambda: make.network_policy("a", WEB, callers=[WEB], ports=["grpc"]), "no port 'grpc'"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes(call, message):
    with pytest.raises(DefinitionError) as raised:
        call()
    assert message in raised.value.message
