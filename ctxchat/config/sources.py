"""Reads the config file, the environment and `--set` into one form, each value with its place."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from ctxchat.config.keys import PREFIX, Key, dotted, split_key
from ctxchat.config.values import Typed
from ctxchat.core.decode import decode
from ctxchat.core.error import ChatError
from ctxchat.core.text import one_line

LARGEST_FILE = 1_000_000
_NOT_SETTINGS = {"CTXCHAT_HOME", "CTXCHAT_DATA", "CTXCHAT_BIN", "CTXCHAT_LOCAL_SERVERS"}

_NAME = r"""(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')"""
_KEY = rf"{_NAME}(?:[ \t]*\.[ \t]*{_NAME})*"
_STATEMENT = re.compile(rf"[ \t]*(?:\[\[?[ \t]*(?P<table>{_KEY})[ \t]*\]\]?|(?P<key>{_KEY})[ \t]*=)")
_TOKEN = re.compile(
    r'''"""(?:[^\\]|\\.)*?"{3,5}|'{3}.*?'{3,5}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|#[^\n]*|[\[\]{}\n]''', re.DOTALL
)


class Source(NamedTuple):
    """A value, perhaps a whole table, that is to go under `key`."""

    key: Key
    value: object
    place: str
    lines: Mapping[Key, int] = {}

    def place_of(self, written: Key) -> str:
        """Where the key stands, given as it was written. Inside an inline table, that is where the table starts."""
        line = next((self.lines[written[:n]] for n in range(len(written), 0, -1) if written[:n] in self.lines), None)
        return f"{self.place}, line {line}" if line else self.place


def from_file(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise ValueError("it is over 1 MB, far too large for a config file")
        text = decode(data).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise ChatError("settings", f"Cannot read the config file {path}: {cause}.") from None
    try:
        return Source((), tomllib.loads(text), str(path), _lines(text))
    except RecursionError:
        raise ChatError("settings", f"{path}: its lists or tables are nested too deeply.") from None
    except ValueError as error:
        raise ChatError("settings", _explain_syntax(path, text, str(error))) from None


def from_environment(environ: Mapping[str, str]) -> Iterator[Source]:
    for name, value in sorted(environ.items()):
        if name.startswith(PREFIX) and name not in _NOT_SETTINGS and value.strip():
            yield Source(tuple(name.removeprefix(PREFIX).lower().split("__")), Typed(value.strip()), name)


def from_assignment(assignment: str, command: str) -> Source:
    name, equals, value = assignment.partition("=")
    key = split_key(name)
    if not equals or not key or not all(key):
        raise ChatError("settings", f"{command} takes KEY=VALUE, such as {command} context.trigger=70%.")
    return Source(key, Typed(value.strip()), f"{command} {one_line(dotted(key), 80)}")


def _lines(text: str) -> dict[Key, int]:
    """The line of each table and key in valid TOML. tomllib keeps no positions."""
    lines: dict[Key, int] = {}
    table: Key = ()
    position, line = 0, 1
    while position < len(text):
        start = position
        if found := _STATEMENT.match(text, position):
            key = split_key(found["table"]) if found["table"] else (*table, *split_key(found["key"]))
            table = key if found["table"] else table
            for length in range(1, min(len(key), 16) + 1):
                lines.setdefault(key[:length], line)
            position = found.end()
        depth, end = 0, len(text)
        for token in _TOKEN.finditer(text, position):
            depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
            if token[0] == "\n" and depth <= 0:
                end = token.end()
                break
        line += text.count("\n", start, end)
        position = end
    return lines


def _explain_syntax(path: Path, text: str, error: str) -> str:
    """The line itself is never quoted, since it may hold a key."""
    lines = text.rstrip().split("\n")
    found = re.search(r" \(at (?:line (\d+), column \d+|end of document)\)$", error)
    number = min(int(found[1]), len(lines)) if found and found[1] else len(lines)
    cause, line = error[: found.start()] if found else error, lines[number - 1]
    if "twice" in cause or "overwrite" in cause:
        hint = "Each setting and each [table] may appear only once."
    elif line.startswith("```"):
        hint = "Remove the ``` lines around the settings."
    elif re.search("[“”‘’]", line):
        hint = 'Use straight quotes ("), not curly ones.'
    elif "\xa0" in line:
        hint = "The line holds a no-break space; type an ordinary one."
    elif "\\" in line:
        hint = "Put text that holds backslashes in single quotes."
    else:
        hint = 'Write name = value, with text and sizes in quotes, as in trigger = "80%".'
    return f"{path}, line {number}: this is not valid TOML ({one_line(cause[:1].lower() + cause[1:], 100)}). {hint}"
