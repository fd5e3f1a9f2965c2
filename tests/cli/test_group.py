import os
import pty
import subprocess

import click
import pytest

from kubewright.cli import main
from tests.support.cli import KUBEWRIGHT, ROOT

BROKEN = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndta: {}\n"


@pytest.mark.parametrize("name", main.list_commands(click.Context(main)))
def test_every_command_has_examples(name):
    command = main.get_command(click.Context(main), name)
    assert f"kubewright {name}" in command.help.partition("Examples:")[2]


def test_a_misspelt_command_names_the_nearest(cli):
    result = cli("biuld")
    assert result.returncode == 2
    assert "Did you mean build?" in result.stderr


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("kubewright de", ["dev", "deploy"]),
        ("kubewright check --format s", ["sarif"]),
        ("kubewright crd i", ["import"]),
    ],
)
def test_shell_completion(cli, words, offered):
    variables = {
        "_KUBEWRIGHT_COMPLETE": "bash_complete",
        "COMP_WORDS": words,
        "COMP_CWORD": str(words.count(" ")),
    }
    assert [line.partition(",")[2] for line in cli(env=variables).stdout.split()] == offered


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color}
    subprocess.run(
        [KUBEWRIGHT, "check", "-"], input=BROKEN.encode(), stdout=theirs, stderr=theirs, env=environment
    )
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"dta" in shown
    assert (b"\x1b[" in shown) == coloured


def test_a_pipe_gets_no_colour(cli):
    result = cli("check", "-", input=BROKEN)
    assert "dta" in result.stdout
    assert "\x1b" not in result.stdout + result.stderr


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    command = [KUBEWRIGHT, "build", ROOT / "examples" / "shop" / "shop.py", "-q", "-o", "-"]
    result = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (result.returncode, result.stderr) == (1, "")
