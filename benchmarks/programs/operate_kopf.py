from datetime import UTC, datetime

import kopf


@kopf.on.login()
def login(**arguments):
    return kopf.login_with_kubeconfig(**arguments)


@kopf.on.startup()
def configure(settings, **_):
    settings.posting.enabled = False
    # With no limit it sends 5,000 patches at once, and would be charged for retrying those that time out.
    settings.queueing.worker_limit = 32
    settings.queueing.idle_timeout = 0.1


@kopf.on.create("example.com", "v1", "widgets")
@kopf.on.update("example.com", "v1", "widgets")
async def converge(spec, meta, patch, **_):
    condition = {
        "type": "Ready",
        "status": "True",
        "reason": "Sized",
        "message": f"size {spec['size']}",
        "observedGeneration": meta["generation"],
        "lastTransitionTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    patch.status["conditions"] = [condition]
