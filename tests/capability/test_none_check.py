import runpy
import warnings

import pytest

PROGRAM = """\
import kubewright
from kubewright import Capability, Module, containers, pod_spec
from kubewright.api.core_v1 import Pod

def lacks_limits(container):
    return container.resources.limits is None

rules = Capability("rules")

@rules.when(Pod).{action}
def handler({parameters}):
    {body}

Module("m", [rules])
"""


@pytest.fixture
def warned(tmp_path):
    def run(body, action="validate", parameters="request"):
        file = tmp_path / "policy.py"
        file.write_text(
            PROGRAM.format(action=action, parameters=parameters, body=body.replace("\n", "\n    "))
        )
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            runpy.run_path(str(file))
        assert all(each.filename == str(file) for each in caught)
        return [(each.lineno, str(each.message)) for each in caught]

    return run


@pytest.mark.parametrize(
    ("body", "line", "text"),
    [
        ("request.object.spec.security_context is None", 12, "request.object.spec.security_context"),
        ("None != request.old_object.metadata.labels", 12, "request.old_object.metadata.labels"),
        ("for c in containers(request.object):\n    c.security_context is None", 13, "c.security_context"),
        ("for c in kubewright.containers(request.object):\n    c.env == None", 13, "c.env"),
        ("for i, c in enumerate(request.object.spec.containers):\n    c.env is None", 13, "c.env"),
        ("any(v.host_path is not None for v in pod_spec(request.object).volumes)", 12, "v.host_path"),
        ("context = request.object.spec.containers[0].security_context\ncontext is None", 13, "context"),
        ("(spec := request.object.spec) is None", 12, "request.object.spec"),
        ("[lacks_limits(c) for c in containers(request.object)]", 6, "container.resources.limits"),
    ],
)
def test_comparing_a_view_with_none_warns(warned, body, line, text):
    [(found, message)] = warned(body)
    assert found == line
    assert message.startswith(f"rules/handler compares {text} with None")


@pytest.mark.parametrize(
    ("action", "parameters", "body"),
    [
        ("reconcile", "pod, ctx", "pod.status is None"),
        ("watch", "event, ctx", "event.object.status is None"),
        ("where(lambda pod: pod.status is None).mutate", "request", "pass"),
    ],
)
def test_controllers_and_predicates_are_read_too(warned, action, parameters, body):
    assert len(warned(body, action, parameters)) == 1


@pytest.mark.parametrize(
    "body",
    [
        "request.old_object is None",
        "request.object.spec.security_context.run_as_user is None",
        "request.object.metadata.labels.get('a') is None",
        "request.object.spec.containers.get('app') is None",
        "request.object.raw.get('spec') is None",
        "spec = request.object.spec\nspec = unknown()\nspec is None",
        "found = None\nfor c in containers(request.object):\n    found = c.env\nfound is None",
        "if request.name:\n    spec = request.object.spec\nelse:\n    spec = None\nspec is None",
        "spec = request.object.spec\ncheck = lambda spec: spec is None",
        "something.security_context is None",
    ],
)
def test_what_can_be_none_does_not(warned, body):
    assert warned(body) == []
