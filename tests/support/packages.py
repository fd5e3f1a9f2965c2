"""Modules to package, and their objects without the command line."""

from kubewright import Capability, CustomResource, Model, Module
from kubewright.api.core_v1 import ConfigMap, Pod
from kubewright.model.images import Image
from kubewright.model.source import Document, Location
from kubewright.packaging import assembly, delivery, values

IMAGE = "registry.example.com/shop:1"


class WidgetSpec(Model):
    size: int = 1


class Widget(CustomResource, group="packaging.example.com", version="v1"):
    spec: WidgetSpec


def module(name="shop", *, admits=True, controls=True, scope=(), **options):
    guard, keeper = Capability("guard", namespaces=scope), Capability("keeper", namespaces=scope)
    guard.when(Pod).mutate(name="label")(lambda request: None)
    guard.when(Pod).validate(name="judge")(lambda request: None)

    @keeper.when(Widget).reconcile(owns=[ConfigMap])
    async def converge(widget, ctx): ...

    @keeper.when(Widget).finalize
    async def forget(widget, ctx): ...

    return Module(name, [guard] * admits + [keeper] * controls, crds=[Widget] * controls, **options)


def assembled(module, given=None, hook=None):
    """The recipe, the values and the objects, which must have no findings."""
    recipe = delivery.in_image(module, ["policy.py"])._replace(hook=hook)
    layer = Document(given or {}, Location("values.yaml", 0))
    resolved = values.resolve(values.defaults(Image.parse(IMAGE)), [layer])
    objects, findings = assembly.assemble(recipe, resolved)
    assert findings == []
    return recipe, resolved, objects


def by_name(objects):
    return {(raw["kind"], raw["metadata"]["name"]): raw for raw in objects}
