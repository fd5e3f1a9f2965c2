from itertools import count

from kubewright import Capability, Context, CustomResource, Model, Module, Status, optional


class WidgetSpec(Model):
    size: int


class Widget(CustomResource, group="example.com", version="v1"):
    spec: WidgetSpec
    status: Status = optional()


widgets = Capability("widgets")
calls = count(1)


@widgets.when(Widget).reconcile
async def converge(widget: Widget, ctx: Context) -> None:
    await ctx.set_condition("Ready", True, reason="Sized", message=f"size {widget.spec.size}")
    if next(calls) == 5000:
        ctx.log.info("reconciled all")


module = Module("widgets", [widgets], crds=[Widget])
