"""A one-node cluster that runs real pods, in a network namespace with no route out.

The scripts that start it are not part of this repository. Nothing outside the namespace can reach the
cluster or its registry, so every command goes through `Node.run` or `Node.command`.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from tests.support.cli import KUBEWRIGHT, ROOT
from tests.support.wait import until

PROGRAMS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "kube-proxy",
    "kubectl",
    "helm",
    "crane",
)
# What a manylinux wheel may assume, whether or not the interpreter links to it.
WHEEL_LIBRARIES = ("libdl.so.2", "libgcc_s.so.1", "libpthread.so.0", "librt.so.1", "libstdc++.so.6")
UNUSED = ("test", "idlelib", "tkinter", "_tkinter*", "ensurepip", "config-*", "*.opt-?.pyc", "*-packages")


class Node:
    """`base_image` is in `registry`, and has this machine's Python as `python3`, with no packages."""

    registry = "127.0.0.1:5000"
    base_image = f"{registry}/python:base"

    def __init__(self, folder):
        self.folder = folder
        self.kubeconfig = folder / "kubeconfig"

    def command(self, *argv, env=None):
        """The command line that runs `argv` inside, with KUBECONFIG set and `PROGRAMS` on PATH.

        A signal to that process does not reach `argv`: use `background`, which ends both.
        """
        settings = {"KUBECONFIG": self.kubeconfig, "LANG": "C.UTF-8", **(env or {})}
        return [str(self.folder / "in"), "env", *(f"{k}={v}" for k, v in settings.items()), *map(str, argv)]

    def run(self, *argv, cwd=None, input=None, check=True, env=None, timeout=280):
        result = subprocess.run(
            self.command(*argv, env=env),
            cwd=cwd or self.folder,
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert not (check and result.returncode), f"{argv}: {result.stdout}{result.stderr}"
        return result

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options).stdout

    def kubewright(self, *arguments, **options):
        result = self.run(KUBEWRIGHT, *arguments, **options)
        assert "Traceback (most recent call last)" not in result.stderr, result.stderr
        return result

    @contextlib.contextmanager
    def background(self, *argv, output):
        """Run `argv` inside for the length of the block, with all that it prints in the file `output`."""
        with output.open("w") as file:
            process = subprocess.Popen(
                self.command(*argv),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        try:
            yield process
        finally:
            while process.poll() is None:
                self.signal(process, signal.SIGKILL)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)

    def signal(self, process, number):
        """Signal the command that `background` started, and not nsenter, which has to stay and reap it."""
        for pid in subprocess.run(["pgrep", "-P", str(process.pid)], capture_output=True).stdout.split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)


@pytest.fixture(scope="module")
def node(tools):
    """A running node. Its scope is one file, since even an idle node costs a good part of a core."""
    rig = Path(os.environ.get("KUBEWRIGHT_TEST_RIG") or ROOT.parent / "shared" / "rig")
    if reason := _obstacle(rig):
        pytest.skip(f"cannot run a node: {reason}")
    environment = {**os.environ, "TOOLS": str(_toolbox(rig, tools))}
    with contextlib.ExitStack() as stack:
        # The kubelet's sockets go in here, and pytest's own folders are too deep for a socket's path.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="node-")))
        stack.callback(subprocess.run, [rig / "node-down.sh", folder], timeout=120)
        up = subprocess.run([rig / "node-up.sh", folder], env=environment, capture_output=True, text=True)
        assert up.returncode == 0, up.stdout + up.stderr
        running = Node(folder)
        serve = ("crane", "registry", "serve", "--address", running.registry)
        stack.enter_context(running.background(*serve, output=folder / "registry.log"))
        _copy_python(folder / "python")
        running.run(rig / "mkimage.sh", "python", running.base_image, "python.tar", '["python3"]')
        until(lambda: running.run("crane", "catalog", running.registry, check=False).returncode == 0)
        running.run("crane", "push", "python.tar", running.base_image)
        yield running


def _obstacle(rig):
    if not (rig / "node-up.sh").exists():
        return f"there is no node-up.sh in {rig}; see CONTRIBUTING.md"
    if sys.platform != "linux" or os.uname().machine != "x86_64":
        return "it takes Linux on x86-64"
    if os.geteuid() != 0:
        return "it takes root"
    if missing := [name for name in ("unshare", "nsenter", "apt-get") if not shutil.which(name)]:
        return f"{missing[0]} is not on PATH"
    trial = subprocess.run(
        ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "true"],
        capture_output=True,
        text=True,
    )
    return f"namespaces are not allowed here ({trial.stderr.strip()})" if trial.returncode else None


def _toolbox(rig, tools):
    """The folder that the rig calls TOOLS, in the user's cache: our programs, and a container runtime."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubewright" / "node"
    (folder / "bin").mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name in PROGRAMS:
            draft = folder / "link"
            draft.unlink(missing_ok=True)
            draft.symlink_to(tools(name))
            draft.replace(folder / "bin" / name)
        complete = folder / "deb" / ".complete"
        if not (complete.exists() and all(map(shutil.which, ("ip", "iptables", "pgrep")))):
            shutil.rmtree(complete.parent, ignore_errors=True)
            fetched = subprocess.run([rig / "tools.sh", folder, "node"], capture_output=True, text=True)
            if fetched.returncode:
                pytest.skip(f"cannot run a node: no container runtime could be fetched: {fetched.stderr}")
            complete.touch()
    return folder


def _copy_python(root):
    """Fill a root file system with the interpreter, its library, and what they link to, paths kept."""

    def inside(path):
        target = root / Path(path).relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    interpreter = Path(sys.executable).resolve()
    library = Path(sysconfig.get_path("stdlib")).resolve()
    shutil.copytree(library, inside(library), ignore=shutil.ignore_patterns(*UNUSED))
    known = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    assumed = [path for path in re.findall(r"x86-64.* => (\S+)", known) if Path(path).name in WHEEL_LIBRARIES]
    extensions = [library / path.relative_to(inside(library)) for path in inside(library).rglob("*.so")]
    linked = subprocess.run(
        ["ldd", interpreter, *assumed, *extensions], capture_output=True, text=True
    ).stdout
    for path in {interpreter, *assumed, *re.findall(r"(/\S+) \(0x", linked)}:
        shutil.copy2(path, inside(path))
    inside("/bin/python3").symlink_to(interpreter)
    inside("/tmp").mkdir(exist_ok=True)
    subprocess.run(["chmod", "-R", "a+rX", root], check=True)
    inside("/tmp").chmod(0o1777)
