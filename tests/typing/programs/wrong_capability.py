from kubewright import Capability, Context, Module, MutateRequest, ValidateRequest
from kubewright.api.core_v1 import Container, Pod, Service

policy = Capability("policy")
pods = policy.when(Pod)


def of_services(request: ValidateRequest[Service]) -> None: ...


def mutator(request: MutateRequest[Pod]) -> None: ...


def reconciler(service: Service, ctx: Context) -> None: ...


def forgetful(pod: Pod) -> None: ...


def answers(request: ValidateRequest[Pod]) -> bool:
    request.merge({})  # error
    request.deny()  # error
    print(request.old_object.spec)  # error
    return False


async def careless(ctx: Context) -> None:
    print((await ctx.client.find(Pod, "web")).spec)  # error
    print((await ctx.client.get(Service, "web")).spec.containers)  # error


pods.validate(of_services)  # error
pods.validate(mutator)  # error
pods.validate(answers)  # error
pods.validate(name="a")(of_services)  # error
pods.reconcile(reconciler)  # error
pods.reconcile(forgetful)  # error
pods.validate(enforcement="audit")  # error
policy.when(Container)  # error
Module("shop", [policy], on_error="ignore")  # error
