"""An operator that turns each WebApp into a Deployment and a Service.

Run it with `kubewright dev examples/webapp/webapp.py`, and apply `hello.yaml`.
"""

from typing import Annotated

from kubewright import (
    Capability,
    Column,
    Context,
    CustomResource,
    Field,
    Model,
    Module,
    Status,
    make,
    optional,
)
from kubewright.api.apps_v1 import Deployment
from kubewright.api.core_v1 import ConfigMap, Service


class WebAppSpec(Model):
    image: str
    replicas: Annotated[int, Field(minimum=0)] = 1
    page: str | None = None


class WebAppStatus(Status):
    url: str | None = None


class WebApp(
    CustomResource,
    group="example.com",
    version="v1",
    short_names=["wa"],
    columns=[
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("URL", ".status.url"),
    ],
):
    spec: WebAppSpec
    status: WebAppStatus = optional()


apps = Capability("apps", description="Runs WebApps.")


@apps.when(WebApp).reconcile(owns=[ConfigMap, Deployment, Service])
async def converge(app: WebApp, ctx: Context) -> None:
    # A ConfigMap that is no longer among the children is deleted.
    pages = [make.config_map(app.name, {"index.html": app.spec.page})] if app.spec.page else []
    mounts = {"/srv/www": pages[0]} if pages else None
    container = make.container("web", image=app.spec.image, ports={"http": 8080}, mounts=mounts)
    web = make.deployment(app.name, replicas=app.spec.replicas, containers=[container])
    await ctx.apply_children(*pages, web, make.service(app.name, web, ports={"http": 80}))

    app.status.url = f"http://{app.name}.{app.namespace}.svc"
    await ctx.store.set(f"{app.namespace}/{app.name}", app.status.url)

    # The Deployment is a child, so each change to its status brings us back here.
    live = ctx.cache(Deployment).find(app.name, namespace=app.namespace)
    available = (live.status.available_replicas or 0) if live else 0
    ready = available >= app.spec.replicas
    await ctx.set_condition(
        "Ready",
        ready,
        reason="Available" if ready else "Starting",
        message=f"{available} of {app.spec.replicas} replicas are available",
    )


@apps.when(WebApp).finalize
async def forget(app: WebApp, ctx: Context) -> None:
    await ctx.store.delete(f"{app.namespace}/{app.name}")


module = Module("webapp", [apps], crds=[WebApp])
