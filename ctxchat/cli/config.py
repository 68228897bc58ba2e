"""`ctxchat config` prints the settings in force, and where each came from."""

import json
import os
import re
from argparse import Namespace
from pathlib import Path

from ctxchat.cli.wiring import load
from ctxchat.config.home import Home
from ctxchat.config.load import flatten
from ctxchat.core.error import ChatError, unwritable
from ctxchat.core.text import one_line, printable

_LONGEST_VALUE = 100  # characters
_ORIGIN_COLUMN = 44
_LINE_IN_FORCE = re.compile(r"(?m)^(\w.*?)(?:  (?= #)|$)")  # it also takes two spaces, so that comments stay aligned


def main(arguments: Namespace) -> int:
    home = Home.find()
    if arguments.init:
        path = Path(arguments.config).expanduser() if arguments.config else home.config_file
        _write_starter(path)
        told = f"Wrote {path}. Remove the # before what you want to change."
        print(json.dumps({"path": str(path)}) if arguments.json else printable(told))
        return 0
    loaded = load(home, arguments)
    values = flatten(loaded.settings)
    origins = dict(loaded.origins)
    if arguments.model:
        values["model"] = arguments.model
        origins["model"] = "--model"
    if arguments.json:
        print(json.dumps({key: {"value": value, "origin": origins[key]} for key, value in values.items()}, indent=2))
        return 0
    file = arguments.config or home.config_file
    absent = "" if arguments.config or home.config_file.exists() else " (not there yet; --init writes one)"
    print(printable(f"# Settings: {file}{absent}"))
    print(printable(f"# Sessions: {home.data}\n"))
    for key, value in values.items():
        if value is not None:
            setting = f"{key} = {one_line(json.dumps(value, ensure_ascii=False), _LONGEST_VALUE)}"
            print(printable(f"{setting:<{_ORIGIN_COLUMN}} # {origins[key]}"))
    return 0


def _write_starter(path: Path) -> None:
    text = _starter()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with os.fdopen(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if os.path.lexists(path) and isinstance(error, FileExistsError):
            raise ChatError(
                "usage", f"{path} exists already, and is left as it is. Edit it, or move it away."
            ) from None
        raise unwritable(path, error) from None


def _starter() -> str:
    """Return the example with no value in force, so that the defaults of a later release still apply."""
    package = Path(__file__).parents[1]
    example = next(path for folder in (package, package.parent) if (path := folder / "config.toml.example").exists())
    opening = (
        "# ctxchat's settings. Remove the # before a line to change it; `ctxchat config` shows what is in force.\n"
    )
    rest = example.read_text("utf-8").partition("\n#\n")[2]
    return f"{opening}#\n" + _LINE_IN_FORCE.sub(r"# \1", rest)
