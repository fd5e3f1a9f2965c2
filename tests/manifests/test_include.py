import json
import os

import pytest

from kubewright import World
from kubewright.api.core_v1 import ConfigMap
from kubewright.errors import DefinitionError, InputError
from tests.support.worlds import as_kubectl_reads, built


@pytest.mark.parametrize(("name", "at_least"), [("boutique", 35), ("kube-prometheus", 90)])
def test_real_manifests_come_out_as_kubectl_read_them(data, tools, cli, tmp_path, name, at_least):
    (tmp_path / "world.py").write_text(
        "from kubewright import World\nworld = World('w')\n"
        f"world.file('a.yaml').include({str(data / name)!r})"
    )
    result = cli("build", "world.py", "-o", "out")
    assert result.returncode == 0, result.stderr

    def read(folder):
        objects = as_kubectl_reads(tools("kubectl"), "-R", "-f", folder)
        return sorted(json.dumps(obj, sort_keys=True) for obj in objects)

    source = read(data / name)
    assert len(source) >= at_least
    assert read(tmp_path / "out") == source


def test_paths_are_relative_to_the_calling_file_and_findings_point_into_the_yaml(cli, tmp_path):
    (tmp_path / "project" / "vendor").mkdir(parents=True)
    (tmp_path / "project" / "vendor" / "values.yaml").write_text("replicas: 1\n")
    (tmp_path / "project" / "vendor" / "a.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndatta: {}\n"
    )
    (tmp_path / "project" / "world.py").write_text(
        "from kubewright import World\nworld = World('w')\nworld.file('a.yaml').include('vendor/')"
    )
    result = cli("build", "project/world.py")
    assert result.returncode == 1
    assert "project/vendor/a.yaml:5: error:" in result.stderr
    assert "project/vendor/values.yaml: note: skipped" in result.stderr


def test_a_missing_file_is_an_error():
    with pytest.raises(InputError, match=r"nowhere\.yaml"):
        World("w").file("a.yaml").include("nowhere.yaml")


@pytest.fixture
def chart(tmp_path, tools, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools('helm').parent}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("apiVersion: v2\nname: greeter\nversion: 1.0.0\n")
    (tmp_path / "templates" / "settings.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\ndata:\n"
        '  text: {{ required "text is needed" .Values.text | toJson }}\n  home: {{ .Release.Namespace }}\n'
    )
    for hook in ("test", "pre-install"):
        (tmp_path / "templates" / f"{hook}.yaml").write_text(
            f"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {hook}\n"
            f"  annotations:\n    helm.sh/hook: {hook}\n"
        )
    return tmp_path


def test_a_chart_is_rendered_with_its_values_as_given(chart):
    world = World("w", labels={"team": "a"})
    text = "a,b=c; $(x) {{ .Values }}\n010"
    objects = world.file("a.yaml", namespace="web").include_chart(
        chart, release="hello", values={"text": text}
    )
    assert {(type(obj), obj.name) for obj in objects} == {(ConfigMap, "hello"), (ConfigMap, "pre-install")}
    raw = built(world)["ConfigMap/hello"]
    assert raw["data"] == {"text": text, "home": "web"}
    assert raw["metadata"] == {"name": "hello", "namespace": "web", "labels": {"team": "a"}}
    plain = world.file("b.yaml").include_chart(chart, release="plain", values={"text": "a"}, hooks=False)
    assert [obj.name for obj in plain] == ["plain"]


def test_a_chart_that_cannot_be_rendered_says_why(chart, monkeypatch):
    file = World("w").file("a.yaml")
    with pytest.raises(DefinitionError, match="text is needed"):
        file.include_chart(chart, release="hello")
    with pytest.raises(DefinitionError, match="there is no chart at"):
        file.include_chart("nowhere", release="hello")
    with pytest.raises(DefinitionError, match="needs version="):
        file.include_chart("oci://registry.example.com/chart", release="hello")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(DefinitionError, match="needs helm on PATH"):
        file.include_chart(chart, release="hello")
