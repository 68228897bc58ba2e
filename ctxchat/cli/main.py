"""The entry point: picks the subcommand, and turns its failures into a message and an exit status."""

import importlib
import io
import sys

from ctxchat.cli.arguments import parse
from ctxchat.cli.pipe import is_full, report_full, silence_stdout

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
    except Exception as error:
        if is_full(error):
            report_full(error)
            return 1
        recorded = "" if arguments.no_save else _recorded()
        print(f"ctxchat: a fault in ctxchat: {printable(repr(error))[:300]}{recorded}", file=sys.stderr)
        return 1
    return status


def _recorded() -> str:
    """Keep the trace of the exception that is being handled, and say where."""
    import traceback

    from ctxchat.config.home import Home
    from ctxchat.core.error import ChatError
    from ctxchat.store.files import write_private

    path = Home.find().logs / "crash.log"
    try:
        write_private(path, traceback.format_exc())
    except ChatError:
        return ""
    return f"\nYour sessions are saved. The details are in {path}"
