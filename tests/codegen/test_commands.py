"""`kubewright crd`, as a user runs it."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.support.crds import TEXT, crd, record

SCHEMA = record({"spec": record({"size": TEXT | {"description": "How large."}})})
OPERATOR = """
from kubewright import Capability, CustomResource, Module

class Ours(CustomResource, group="example.com", version="v1", plural="ours"): ...
class Theirs(CustomResource, group="example.org", version="v1", plural="theirs"): ...

module = Module("shop", [Capability("shop")], crds=[Ours])

def either(theirs: bool = False) -> Module:
    return Module("shop", [Capability("shop")], crds=[Theirs if theirs else Ours])
"""


def names(text):
    return [raw["metadata"]["name"] for raw in yaml.safe_load_all(text)]


def test_a_created_kind_is_exported_installed_and_imported_again(cli, cluster, tmp_path):
    created = cli(
        "crd", "create", "CliApp", "-g", "cli-test.example.com", "--scope", "Cluster", "--short-name=wa"
    )
    assert created.returncode == 0, created.stderr
    text = cli("crd", "export", "cli_app.py").stdout
    cluster.kubectl("create", "-f", "-", input=text)
    try:
        from_cluster = ("crd", "import", "--kubeconfig", cluster.kubeconfig, "-o", "lib/crds")
        assert cli(*from_cluster, "CliApp", "cli-test.example.com").stdout == (
            "from lib.crds.cli_test_example_com_v1 import CliApp\n"
        )
        missing = cli(*from_cluster, "cli-test.example.con")
    finally:
        cluster.kubectl("delete", "--wait=false", "-f", "-", input=text)
    assert (missing.returncode, "Did you mean cli-test.example.com?" in missing.stderr) == (2, True)
    assert yaml.safe_load(cli("crd", "export", "lib.crds").stdout) == yaml.safe_load(text)


def test_create_replaces_nothing_and_checks_names(cli, tmp_path):
    (tmp_path / "app.py").write_text("mine")
    for args, message in [
        (("App", "-g", "example.com"), "exists already"),
        (("my app", "-g", "example.com"), "must be a class name"),
        (("Other", "-g", 'example.com"'), "the group"),
    ]:
        result = cli("crd", "create", *args)
        assert (result.returncode, message in result.stderr) == (2, True), result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"app.py": "mine"}


def test_a_kind_may_share_a_name_with_an_import(cli):
    cli("crd", "create", "Model", "-g", "example.com")
    assert yaml.safe_load(cli("crd", "export", "model.py").stdout)["spec"]["names"]["kind"] == "Model"


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["shop.py"], "ours.example.com"),
        (["shop.py:Theirs"], "theirs.example.org"),
        (["shop.py:either", "--set", "theirs=true"], "theirs.example.org"),
    ],
)
def test_export_takes_what_the_target_names(cli, tmp_path, args, expected):
    (tmp_path / "shop.py").write_text(OPERATOR)
    assert cli("crd", "export", *args, "-o", "out").returncode == 0
    assert names((tmp_path / "out" / f"{expected}.yaml").read_text()) == [expected]
    assert len(list((tmp_path / "out").iterdir())) == 1


def test_import_writes_a_package_and_loses_nothing(cli, tmp_path):
    for kind in ("Cat", "Dog"):
        (tmp_path / f"{kind}.json").write_text(json.dumps(crd(kind, SCHEMA, "pet-shop.example.com")))
    assert cli("crd", "import", "Cat.json", "-o", "pets").returncode == 0
    (tmp_path / "pets" / "__init__.py").write_text("MINE = 1\n")
    result = cli("crd", "import", "Dog.json", "-o", "pets")
    assert (result.returncode, "would lose Cat" in result.stderr) == (2, True)
    line = cli("crd", "import", ".", "-o", "pets").stdout
    assert line == "from pets.pet_shop_example_com_v1 import Cat, Dog\n"
    program = f"{line}from pets import MINE\nprint(Dog(name='rex').api_version)"
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert output == "pet-shop.example.com/v1\n"


def test_import_keeps_a_file_that_it_did_not_write(cli, tmp_path):
    (tmp_path / "example_com_v1.py").write_text("mine = (")
    result = cli("crd", "import", "-", "-o", ".", input=json.dumps(crd("Cat", SCHEMA)))
    assert (result.returncode, "did not write this file" in result.stderr) == (2, True)
    assert (tmp_path / "example_com_v1.py").read_text() == "mine = ("


def test_import_says_when_there_is_no_crd(cli, tmp_path):
    result = cli("crd", "import", "-", "-o", "crds", input="{apiVersion: v1, kind: Pod}")
    assert (result.returncode, "found no CustomResourceDefinition" in result.stderr) == (2, True)
    assert not (tmp_path / "crds").exists()
