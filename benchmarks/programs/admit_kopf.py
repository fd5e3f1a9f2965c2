import copy
import os

import kopf


@kopf.on.login()
def login(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False
    settings.admission.server = kopf.WebhookServer(
        addr="127.0.0.1",
        port=int(os.environ["PORT"]),
        certfile=os.environ["SSL_CERT_PATH"],
        pkeyfile=os.environ["SSL_KEY_PATH"],
    )


@kopf.on.mutate("pods", id="mutate")
async def run_as_non_root(spec, patch, **_):
    patch.metadata.labels["example.com/hardened"] = "true"
    containers = copy.deepcopy(spec["containers"])
    for container in containers:
        container.setdefault("securityContext", {})["runAsNonRoot"] = True
    patch.spec["containers"] = containers


@kopf.on.validate("pods", id="validate")
async def unprivileged(spec, **_):
    for container in spec["containers"]:
        if container.get("securityContext", {}).get("privileged"):
            raise kopf.AdmissionError(f"container {container['name']} is privileged")
