"""The install command suits the installation that prints it."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from ctxchat.core import extras


def test_the_requirements_are_those_of_the_project():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    declared = {
        name: {each.partition(";")[0] for each in requirements}
        for name, requirements in project["optional-dependencies"].items()
        if name != "dev"
    }
    assert declared == {name: set(requirements) for name, requirements in extras.REQUIREMENTS.items()}


@pytest.mark.parametrize(
    ("marker", "has_pip", "command"),
    [
        ("pyvenv.cfg", True, ["/my tools/python", "-m", "pip", "install"]),
        ("pyvenv.cfg", False, ["pip", "--python", "/my tools/python", "install"]),
        ("pipx_metadata.json", True, ["pipx", "runpip", "ctxchat-2", "install"]),
        ("uv-receipt.toml", False, ["uv", "pip", "install", "--python", "/my tools/python"]),
    ],
)
def test_the_command_goes_to_this_environment(tmp_path, monkeypatch, marker, has_pip, command):
    (environment := tmp_path / "ctxchat-2").mkdir()
    (environment / marker).touch()
    monkeypatch.setattr(sys, "prefix", str(environment))
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    monkeypatch.setattr(extras, "find_spec", lambda _: has_pip)
    monkeypatch.setenv("PATH", str(tmp_path))
    printed = extras.install_hint("embedded").removeprefix("Install it with: ")
    words = shlex.shlex(printed, posix=True, punctuation_chars=True)  # a bare > would be a word of its own
    words.whitespace_split = True
    assert list(words) == [*command, *extras.REQUIREMENTS["embedded"]]
