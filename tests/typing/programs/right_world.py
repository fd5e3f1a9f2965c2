from pathlib import Path
from typing import assert_type

from kubewright import World, make
from kubewright.api.apps_v1 import Deployment
from kubewright.api.core_v1 import ConfigMap
from kubewright.api.gateway_v1 import Gateway

world = World("shop", labels={"team": "retail"})
web = world.file("web.yaml", namespace="shop")

web.add(make.namespace("shop"))
settings = web.add(make.config_map("settings", {"LOG_LEVEL": "info", "app.toml": Path("app.toml")}))
server = make.container(
    "server",
    image="registry.example.com/frontend:1.4",
    ports={"http": 8080},
    cpu="100m->500m",
    memory="=256Mi",
    env={"LOG_LEVEL": make.key(settings, "LOG_LEVEL")},
    mounts={"/etc/app": settings},
)
frontend = web.add(make.deployment("frontend", replicas=2, containers=[server]))
frontend.spec.template.spec.priority_class_name = "high"
service = web.add(make.service("frontend", frontend, ports={"http": 80}))
gateway = world.external(Gateway, "public", namespace="gateways")
backend = make.port(service, "http")
web.add(make.http_route("frontend", gateway=gateway, hostname="shop.example.com", backend=backend))
world.file("vendor.yaml").include("third-party/")

assert_type(settings, ConfigMap)
assert_type(frontend, Deployment)
assert_type(gateway, Gateway)
assert_type(make.address(service, "http"), str)
