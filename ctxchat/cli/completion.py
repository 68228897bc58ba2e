"""`ctxchat completion`: a script that completes commands and options in a shell."""

from argparse import Namespace

import shtab

from ctxchat.cli.arguments import build_parser

_PATHS = {
    "files": shtab.FILE,
    "script": shtab.FILE,
    "schema": shtab.FILE,
    "output": shtab.FILE,
    "config": shtab.FILE,
    "questions": shtab.FILE,
}


def main(arguments: Namespace) -> int:
    parsers = [parser := build_parser()]
    for each in parsers:
        for action in each._actions:
            parsers += action.choices.values() if isinstance(action.choices, dict) else ()
            if how := shtab.DIRECTORY if action.dest == "workspace" else _PATHS.get(action.dest):
                vars(action)["complete"] = how
    print(shtab.complete(parser, arguments.shell))
    return 0
