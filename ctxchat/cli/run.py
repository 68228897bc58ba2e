"""`ctxchat run`: inputs without the screen."""

import json
import sys
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from ctxchat.config.home import Home
from ctxchat.core.decode import decode
from ctxchat.core.error import ChatError
from ctxchat.core.message import Attachment
from ctxchat.providers.client import Worker


def main(arguments: Namespace) -> int:
    home = Home.find()
    with closing(Worker(home.logs / "worker.log")) as worker:
        worker.start()
        import asyncio

        from ctxchat.cli.headless import run_inputs
        from ctxchat.cli.wiring import open_chat

        inputs, attachments = _inputs(" ".join(arguments.prompt), arguments.script)
        return asyncio.run(run_inputs(open_chat(home, arguments, worker), inputs, attachments, as_json=arguments.json))


def _inputs(prompt: str, script: str | None) -> tuple[list[str | ChatError], list[Attachment]]:
    if script and prompt:
        raise ChatError("usage", "Give a prompt or --script, not both.")
    if script:
        return _script(script), []
    piped = "" if sys.stdin is None or sys.stdin.isatty() else _text("The piped input", sys.stdin.buffer.read())
    if prompt.strip():
        return [prompt], [Attachment("stdin", piped)] if piped.strip() else []
    if piped.strip():
        # What comes through a pipe is a message, however it begins.
        return ["/" + piped.strip() if piped.lstrip().startswith("/") else piped.rstrip()], []
    raise ChatError("usage", 'There is nothing to send. Write: ctxchat run "your message", or pipe text in.')


def _script(name: str) -> list[str | ChatError]:
    try:
        data = sys.stdin.buffer.read() if name == "-" else Path(name).expanduser().read_bytes()
    except OSError as error:
        raise ChatError("usage", f"Cannot read the script {name}: {error.strerror}.") from None
    text = _text(name, data).replace("\r\n", "\n").replace("\r", "\n")
    lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    if not lines:
        raise ChatError("usage", f"The script {name} is empty. It takes one input a line.")
    return [
        _json_line(name, number, line) if name.lower().endswith(".jsonl") else line.strip() for number, line in lines
    ]


def _json_line(name: str, number: int, line: str) -> str | ChatError:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if isinstance(value, str):
        return value
    return ChatError("format", f'{name}, line {number}: expected a JSON string, such as "Hello\\nthere".')


def _text(name: str, data: bytes) -> str:
    try:
        return decode(data)
    except ValueError:
        raise ChatError("usage", f"{name} is not text.") from None
