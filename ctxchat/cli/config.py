"""`ctxchat config`: the settings in force, and where each came from."""

import json
from argparse import Namespace

from ctxchat.cli.wiring import load
from ctxchat.config.home import Home
from ctxchat.config.load import flatten
from ctxchat.core.text import one_line, printable


def main(arguments: Namespace) -> int:
    home = Home.find()
    loaded = load(home, arguments)
    values, origins = flatten(loaded.settings), dict(loaded.origins)
    if arguments.model:
        values["model"], origins["model"] = arguments.model, "--model"
    if arguments.json:
        print(json.dumps({key: {"value": value, "origin": origins[key]} for key, value in values.items()}, indent=2))
        return 0
    file = arguments.config or home.config_file
    print(printable(f"# Settings: {file}{'' if arguments.config or home.config_file.exists() else ' (not there yet)'}"))
    print(printable(f"# Sessions: {home.data}\n"))
    for key, value in values.items():
        if value is not None:
            setting = f"{key} = {one_line(json.dumps(value, ensure_ascii=False), 100)}"
            print(printable(f"{setting:<44} # {origins[key]}"))
    return 0
