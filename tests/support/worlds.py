import json
import subprocess

from kubewright import make
from kubewright.build.run import build


def server(name="server", **options):
    return make.container(name, **{"image": "example.com/app:1", "ports": {"http": 8080}, **options})


def app(name="web", **options):
    return make.deployment(name, **{"containers": [server()], **options})


def built(world):
    """A world's finished objects by `Kind/name`, in order. It must have no error."""
    rendering, findings = build(world)
    assert [str(finding) for finding in findings if finding.severity == "error"] == []
    return {f"{item.key.kind}/{item.key.name}": item.raw for item in rendering.items}


def rules_broken(world):
    return [finding.rule for finding in build(world).findings]


def as_kubectl_reads(kubectl, *arguments):
    command = [kubectl, "annotate", "--local", "example.com/absent-", "-o", "json", *map(str, arguments)]
    text = subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
    objects, position = [], 0
    while position < len(text):
        obj, position = json.JSONDecoder().raw_decode(text, position)
        objects.append(obj)
        position += 1
    return objects
