import json
import runpy
from pathlib import Path

import pytest

from kubewright import Object, make
from kubewright.errors import DefinitionError


def test_values_become_text_or_binary_data():
    built = make.config_map("a", {"value": "x", "n": 1, "on": False, "gone": None, "blob": bytes(range(256))})
    assert built.raw["data"] == {"value": "x", "n": "1", "on": "false"}
    assert built.binary_data["blob"] == bytes(range(256))
    assert make.config_map("a").raw == {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    assert make.secret("a", {"a": "é", "b": b"\xff", "c": ""}).raw["data"] == {
        "a": "w6k=",
        "b": "/w==",
        "c": "",
    }


def test_files_and_folders_are_relative_to_the_calling_file(tmp_path):
    (tmp_path / "conf" / "sub").mkdir(parents=True)
    for name, content in {"b.txt": b"a\r\nb", "a.bin": b"\xe9", ".env": b"hidden"}.items():
        (tmp_path / "conf" / name).write_bytes(content)
    (tmp_path / "source.py").write_text(
        "from pathlib import Path\nfrom kubewright import make\n"
        "whole = make.config_map('a', make.folder('conf'))\n"
        "some = make.config_map('a', make.folder('conf', pattern='*.txt'))\n"
        "latin = make.read('conf/a.bin', encoding='latin-1')\n"
        "single = make.config_map('a', {'a': Path('conf/b.txt'), 'b': latin})"
    )
    made = runpy.run_path(str(tmp_path / "source.py"))
    assert (made["whole"].data, made["whole"].binary_data) == ({"b.txt": "a\r\nb"}, {"a.bin": b"\xe9"})
    assert not made["some"].binary_data
    assert made["single"].data == {"a": "a\r\nb", "b": "é"}


def test_objects_and_environment_variables(monkeypatch):
    value = {"on": "yes", "ports": (1, 2)}
    assert json.loads(make.as_json(value)) == {"on": "yes", "ports": [1, 2]}
    assert make.as_yaml(value) == '"on": "yes"\nports:\n- 1\n- 2\n'
    monkeypatch.setenv("SHOP_TOKEN", "")
    assert make.environ("SHOP_TOKEN") == ""


def test_a_registry_secret_holds_a_docker_config():
    secret = make.registry_secret("a", registry="example.com", username="u", password='p"')
    login = {"username": "u", "password": 'p"', "auth": "dTpwIg=="}
    assert json.loads(secret.data[".dockerconfigjson"]) == {"auths": {"example.com": login}}


MISTAKES = [
    (lambda: make.config_map("a", {"a/b": ""}), "the key 'a/b'"),
    (lambda: make.config_map("a", {"a": {"b": "hunter2"}}), "use make.as_json()"),
    (lambda: make.config_map("a", {"a": "x" * 2**20, "b": "x"}), "the limit is 1 MiB"),
    (lambda: make.config_map("a", {"a": Path("nowhere.txt")}), "cannot read"),
    (lambda: make.config_map("a", {"a": Path()}), "make.folder()"),
    (lambda: make.config_map("a", lables={}), "Did you mean labels"),
    (lambda: make.config_map("a", labels={"a": 1}), "labels are text"),
    (lambda: make.namespace("a", namespace="b"), "takes no namespace="),
    (lambda: make.folder("nowhere"), "is not a folder"),
    (lambda: make.folder(".", pattern="*.none"), "has no file that matches"),
    (lambda: make.environ("KUBEWRIGHT_UNSET"), "KUBEWRIGHT_UNSET is not set"),
    (lambda: make.secret("a", {"tls.crt": "hunter2"}, type="kubernetes.io/tls"), "needs the key tls.key"),
    (lambda: make.secret("a", type="kubernetes.io/basic-auth"), "username or password"),
    (lambda: make.secret("a", {".dockercfg": "hunter2"}, type="kubernetes.io/dockercfg"), "a JSON object"),
    (lambda: make.secret("a", type="kubernetes.io/tsl"), "Did you mean kubernetes.io/tls"),
    (lambda: make.secret("a", type="kubernetes.io/service-account-token"), "needs the annotation"),
]


@pytest.mark.parametrize(("call", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes_are_named_without_any_value(call, message):
    with pytest.raises(DefinitionError) as raised:
        call()
    assert message in raised.value.message
    assert "hunter2" not in raised.value.message


def test_an_untyped_source_is_told_how_to_get_its_type():
    untyped = Object.wrap(make.config_map("settings", {"A": "1"}).raw)
    with pytest.raises(DefinitionError, match=r"untyped Object\. ConfigMap\.wrap"):
        make.key(untyped, "A")
