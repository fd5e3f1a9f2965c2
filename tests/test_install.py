"""Installed from a wheel or a git URL, the product works outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.cli import ROOT


def run(*command, cwd):
    result = subprocess.run([*map(str, command)], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_an_installed_copy_works_anywhere(form, tmp_path):
    source, prefix = tmp_path / "source", tmp_path / "venv"
    shutil.copytree(ROOT / "src", source / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-build-isolation"]
    # The dependencies are borrowed from this environment; a plain path entry skips its editable install.
    venv.create(prefix)
    [packages] = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if form == "wheel":
        run(*pip, "wheel", *offline, "--wheel-dir", tmp_path, source, cwd=tmp_path)
        [requirement] = tmp_path.glob("*.whl")
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run(
            "git",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "-m",
            "All",
            cwd=source,
        )
        requirement = f"git+{source.as_uri()}"
    python, kubewright = prefix / "bin" / "python", prefix / "bin" / "kubewright"
    run(python, *pip[1:], "install", *offline, "--ignore-installed", requirement, cwd=tmp_path)
    shutil.rmtree(source)

    assert run(python, "-c", "import kubewright; print(kubewright.__file__)", cwd=tmp_path).startswith(
        str(prefix)
    )
    assert (packages / "kubewright" / "py.typed").exists()
    run(kubewright, "init", "shop", cwd=tmp_path)
    project = tmp_path / "shop"
    assert "kind: Deployment" in run(kubewright, "build", "--policy", "policy.py", "-o", "-", cwd=project)
    assert "<svg" in run(kubewright, "graph", "--format", "html", cwd=project)
