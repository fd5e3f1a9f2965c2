from typing import Annotated, assert_type

from kubewright import Column, CustomResource, Field, ListOf, Model, Status, optional
from kubewright.api.core_v1 import EnvVar, ResourceRequirements


class WebAppSpec(Model):
    image: str
    replicas: Annotated[int, Field(minimum=0)] = 1
    hosts: list[str] = optional()
    env: Annotated[ListOf[EnvVar], Field(keys=["name"])] = optional()
    resources: ResourceRequirements = optional()


class WebAppStatus(Status):
    url: str | None = None


class WebApp(CustomResource, group="example.com", version="v1", columns=[Column("URL", ".status.url")]):
    spec: WebAppSpec
    status: WebAppStatus = optional()


app = WebApp(name="shop", spec=WebAppSpec(image="shop:1", hosts=["example.com"], env=[EnvVar(name="A")]))
app.status.url = "https://example.com"
app.spec.env.put(EnvVar(name="A", value="b"))
assert_type(app.spec.replicas, int)
assert_type(app.status.observed_generation, int | None)
assert_type(app.status.conditions["Ready"].status, str)
