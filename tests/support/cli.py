import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
KUBEWRIGHT = str(Path(sys.executable).with_name("kubewright"))


def run_cli(*args, cwd=None, input=None, env=None, timeout=240):
    """Run the installed command as a user would. No input may ever produce a traceback."""
    result = subprocess.run(
        [KUBEWRIGHT, *map(str, args)],
        cwd=cwd,
        input=input or "",
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert "Traceback (most recent call last)" not in result.stderr, result.stderr
    return result


@pytest.fixture
def cli(tmp_path):
    """`run_cli`, in the test's own folder unless `cwd` says otherwise."""
    return lambda *args, cwd=tmp_path, **options: run_cli(*args, cwd=cwd, **options)
