"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import argparse
import sys
from typing import Any, NoReturn

from ctxchat import __version__

_DEFAULTS = {
    "latest": False,
    "resume": None,
    "here": False,
    "model": None,
    "api_base": None,
    "window": None,
    "config": None,
    "workspace": None,
    "yes": False,
    "trust": False,
    "json": False,
    "system": None,
    "no_save": False,
}
_ONLY_FOR_RUN = ("--no-save", "-q", "--quiet", "--schema", "--script")


def parse(argv: list[str] | None) -> argparse.Namespace:
    parser = build_parser()
    argv = sys.argv[1:] if argv is None else argv
    others, flags = _words(argv), argv[: argv.index("--")] if "--" in argv else argv
    misplaced = (each for each in others if each in _ONLY_FOR_RUN and each in flags)
    if "run" not in others and (flag := next(misplaced, None)):
        parser.exit(2, f"ctxchat: {flag} belongs to a run without the screen: ctxchat run {flag} ...\n")
    if others[:1] in (["-p"], ["--print"]):  # a habit from other clients
        parser.exit(2, f'ctxchat: there is no {others[0]}. For an answer without the screen: ctxchat run "PROMPT"\n')
    if _is_prompt(parser, others):
        parser = _Parser(prog="ctxchat", parents=[_options("set_before")])
        parser.add_argument("prompt", nargs="*", metavar="PROMPT", help="the first message of the chat")
        parser.set_defaults(command=None)
    # argparse takes only the first run of words, and leaves those that follow an option.
    arguments, rest = parser.parse_known_args(argv)
    words = next((vars(arguments)[name] for name in ("prompt", "query", "files") if name in arguments), None)
    if rest and (words is None or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if words is not None:
        words += rest
    for name, default in _DEFAULTS.items():
        vars(arguments).setdefault(name, default)
    arguments.overrides = [*getattr(arguments, "set_before", ()), *getattr(arguments, "set_after", ())]
    return arguments


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, word: str) -> Any:
        """A sentence such as "-s is which flag?" is a message, not -s with a value glued on."""
        return None if word.startswith(("-s", "-q")) and " " in word else super()._parse_optional(word)


class _Lookahead(_Parser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _words(argv: list[str]) -> list[str]:
    """What is left without the options. Nothing where those are wrong, which the whole grammar then reports."""
    try:
        rest = _Lookahead(add_help=False, parents=[_options("set_before")]).parse_known_args(argv)[1]
    except ValueError:
        return []
    return [word for word in rest if word != "--"]


def _is_prompt(parser: argparse.ArgumentParser, words: list[str]) -> bool:
    """A mistyped command must not be sent to a model."""
    commands = [name for action in parser._actions if action.dest == "command" for name in action.choices or ()]
    if not words or words[0] in commands or (words[0].startswith("-") and " " not in words[0]):
        return False
    if len(words[0].split()) > 1 or not words[0].isascii():  # Chinese, for one, has no spaces
        return True
    import difflib
    import shlex

    near = difflib.get_close_matches(words[0].lower(), commands, n=1, cutoff=0.75)
    if len(words) > 1 and not near:
        return True
    way = f"Did you mean `ctxchat {near[0]}`?" if near else f"The commands are {', '.join(commands)}."
    send = 'A message has several words, in quotes: ctxchat "What is this?"'
    if len(words) == 1 and words[0].strip() and words[0].isprintable():
        send += f"\nTo send one word: ctxchat run {shlex.quote(words[0][:60])}"
    print(f"ctxchat: {words[0][:60]!r} is not a command. {way}\n{send}", file=sys.stderr)
    raise SystemExit(2)


def build_parser() -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = _Parser(
        prog="ctxchat",
        description="A terminal chat client that shows what the model sees. Without a command it opens the chat, "
        'and ctxchat "SEVERAL WORDS" sends those as the first message.',
        parents=[_options("set_before")],
    )
    commands, shared = parser.add_subparsers(dest="command", metavar="COMMAND"), _options("set_after")

    def command(name: str, text: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, parents=[shared])

    run = command("run", "one turn, or a script, without the screen")
    run.add_argument("prompt", nargs="*", metavar="PROMPT", help="the message; piped input is attached to it")
    run.add_argument("--script", metavar="FILE", help="one input a line; in a .jsonl file, one JSON string a line")
    run.add_argument("--no-save", action="store_true", help="store nothing; with -c or -r, leave that session as it is")
    run.add_argument("-q", "--quiet", action="store_true", help="print only each turn's final answer, and errors")
    run.add_argument("--schema", metavar="FILE", help="the answer is JSON that fits this JSON Schema, or the run fails")
    models = command("models", "list the models within reach, with window and price")
    models.add_argument("query", nargs="*", metavar="QUERY", help="words to find, also among models that need a key")
    sessions = command("sessions", "list, search or delete sessions")
    sessions.add_argument("query", nargs="*", metavar="QUERY", help="words to find in titles and messages")
    sessions.add_argument("--delete", metavar="ID", help="remove a session with its files")
    context = command("context", "a session's figures, and the request that would be sent next")
    context.add_argument("id", nargs="?", metavar="ID")
    export = command("export", "write out a whole conversation, uncut")
    export.add_argument("id", nargs="?", metavar="ID")
    export.add_argument("--format", type=str.lower, choices=("md", "json"), help="default: by FILE's ending, else md")
    export.add_argument("-o", "--output", metavar="FILE", help="default: stdout")
    command("import", "store conversations from files as sessions").add_argument("files", nargs="+", metavar="FILE")
    replay = command("replay", "compare context settings on recorded conversations")
    replay.add_argument("files", nargs="*", metavar="FILE", help="files or session ids; default: the latest sessions")
    replay.add_argument("--grid", action="append", metavar="KEY=A,B", help="values to compare; may be repeated")
    replay.add_argument("--join", action="store_true", help="play them all as one long conversation")
    replay.add_argument("--summary-model", metavar="NAME", help="have this model write real summaries")
    replay.add_argument("--questions", metavar="FILE", help="questions to put to the model at the end")
    command("mcp", "serve the saved sessions to other programs, read-only, over MCP on stdio")
    command("demo", "play a recorded conversation through the engine; needs no model")
    config = command("config", "the settings in force, and where each came from")
    config.add_argument("--init", action="store_true", help="write a starter config.toml, unless there is one")
    command("doctor", "check settings, keys, servers, storage and terminal")
    worker = command("worker", "show or end the worker that stays warm between launches")
    worker.add_argument("action", nargs="?", choices=("status", "stop"), default="status")
    completion = command("completion", "print a script that completes commands and options in a shell")
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))
    # Abbreviations that the first release took, and that newer flags would make ambiguous.
    run.add_argument("--sc", dest="script", help=argparse.SUPPRESS)
    for each in (parser, *commands.choices.values()):
        each.add_argument("--h", "--he", action="help", help=argparse.SUPPRESS)
    return parser


def _options(settings: str) -> argparse.ArgumentParser:
    """Without defaults, which a subcommand would lay over the options given before it."""
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("-c", "--continue", dest="latest", action="store_true", help="open the latest session")
    add("-r", "--resume", nargs="?", const="", metavar="ID", help="open a session by the start of its id, or pick one")
    add("--here", action="store_true", help="with -c, -r and sessions: only this folder's sessions")
    add("-m", "--model", metavar="NAME", help="any litellm name, a name from [models], or embedded")
    add("-s", "--system", metavar="TEXT", help="the system prompt")
    add("--api-base", metavar="URL", help="the address of the model's server")
    add("--window", type=_tokens, metavar="N", help="the model's context window in tokens, such as 8192 or 128k")
    add("--set", dest=settings, action="append", metavar="KEY=VALUE", help="change a setting; may be repeated")
    add("--s", dest=settings, action="append", help=argparse.SUPPRESS)  # meant --set before there was --system
    add("--config", metavar="FILE", help="read this file instead of config.toml")
    add("--workspace", metavar="DIR", help="the folder that tools may use")
    add("--yes", action="store_true", help="allow tools that would ask")
    add("--trust", action="store_true", help="read the workspace's instruction files and skills, this time")
    add("--json", action="store_true", help="print JSON")
    add("--version", action="version", version=f"ctxchat {__version__}")
    return parser


def _tokens(text: str) -> int:
    from ctxchat.core.size import parse_size

    try:
        size = parse_size(text)
    except ValueError:
        size = None
    if size is None or size.unit != "tokens" or size.amount < 1:
        raise argparse.ArgumentTypeError("expected a number of tokens, such as 8192 or 128k")
    return int(size.amount)
