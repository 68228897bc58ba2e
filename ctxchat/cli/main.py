"""The entry point: picks the subcommand, and turns its failures into a message and an exit status."""

import importlib
import io
import sys

from ctxchat.cli.arguments import parse
from ctxchat.cli.pipe import silence_stdout

_MODULES = {None: "screen", "import": "importing"}
_WRONG_CALL = ("settings", "usage", "session")


def main(argv: list[str] | None = None) -> int:
    arguments = parse(argv)
    from ctxchat.core.error import ChatError
    from ctxchat.core.text import printable

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", encoding=None if stream.isatty() else "utf-8")
    try:
        module = importlib.import_module(f"ctxchat.cli.{_MODULES.get(arguments.command, arguments.command)}")
        status: int = module.main(arguments)
        sys.stdout.flush()
    except ChatError as error:
        print(f"ctxchat: {printable(error.text)}", file=sys.stderr)
        return 2 if error.kind in _WRONG_CALL else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader has had enough, as head does
        silence_stdout()
        return 0
    return status
