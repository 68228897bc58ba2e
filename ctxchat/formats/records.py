"""Reads JSON or JSON Lines as a stream of records, holding little more than one of them at a time."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import ijson

from ctxchat.core.decode import find_encoding
from ctxchat.core.text import one_line

LARGEST_CONVERSATION = 500_000_000  # characters of JSON
DEEPEST = 100
PIECE = 1 << 20

_TOO_LARGE = "it holds one conversation of over 500 MB, which is more than ctxchat imports"
# The escapes of NUL and of half a character, which cannot be stored. The first two choices step over sound ones.
_UNSTORABLE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(u0000|ud[89a-f]\w\w))", re.IGNORECASE)
_TWO_LINES = re.compile(rb"\S[}\]]\r?\n\s*[{\[]")  # shows JSON Lines even when the first line is cut short
_PLAINER = {
    "premature EOF": "it ends too early",
    "probable comment": "it cannot have comments",
    "unallowed token": "a value is missing, or a comma follows the last item",
    "invalid object key": "a key has no quotes, or a comma follows the last item",
    "overflow": "a number has too many digits",
    "```": "remove the ``` lines around it",
}


class Unreadable(Exception):
    """Says what is wrong at one place of a file. The importer adds the file's name."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(cause)
        self.place = place
        self.cause = cause


class JsonRecord(NamedTuple):
    """An item of an outermost list, or else an outermost value. Its text is storable."""

    place: str
    value: Any
    size: int = 0
    group: int = 0  # which of the file's lists it is in, from 1

    def within(self, place: str) -> str:
        return f"{self.place}, {place}" if self.place else place


def read_records(pieces: Iterable[bytes], passed_over: Callable[[Unreadable], None]) -> Iterator[JsonRecord]:
    """Goes on after a bad line of JSON Lines, and raises Unreadable for any other fault of syntax."""
    pieces = iter(pieces)
    start = next(pieces, b"")
    parser, line, skipping = _Parser(0, bool(_TWO_LINES.search(start))), 1, False
    for text, starts_line in _fragments(start, pieces):
        skipping = skipping and not (starts_line and text.startswith(("{", "[")))
        fault = None if skipping else parser.feed(text, line)
        while parser.found:
            if isinstance(found := parser.found.popleft(), Unreadable):
                passed_over(found)
            else:
                yield found
        if fault and not parser.has_lines and (parser.lists or parser.began < line):
            raise fault
        if fault:
            passed_over(fault)
            parser, skipping = _Parser(parser.lists, parser.has_lines), True
        line += text.endswith("\n")


def of_one_conversation(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """For records that will all be held at once."""
    total = 0
    for record in records:
        if (total := total + record.size) > LARGEST_CONVERSATION:
            raise Unreadable("", _TOO_LARGE)
        yield record


class _Parser:
    """Gathers ijson's events into records. Its own gathering has no limit on depth, and knows no places."""

    def __init__(self, lists: int, has_lines: bool) -> None:
        self.found: deque[JsonRecord | Unreadable] = deque()
        self.lists, self.has_lines = lists, has_lines  # in JSON Lines, a value ends with its line
        self.began = 0  # the line on which the outermost value began
        self._line = self._depth = self._size = self._items = 0
        self._in_list = self._too_deep = False
        self._builder = ijson.ObjectBuilder()
        # Without use_float, an integer of thousands of digits crashes the interpreter.
        self._events = ijson.basic_parse_coro(self, multiple_values=True, use_float=True)

    def feed(self, text: str, line: int) -> Unreadable | None:
        """Takes part of a line, or nothing at the end of the file, and returns any fault of syntax."""
        self._line, self._size = line, self._size + len(text)
        self.began = self.began if self._depth else line
        if self._size > LARGEST_CONVERSATION + PIECE:
            raise Unreadable(f"line {line}", _TOO_LARGE)
        try:
            if text:
                self._events.send(text.encode())
        except ijson.JSONError as error:
            message = error.args[0]
            return self._invalid(message.decode(errors="replace") if isinstance(message, bytes) else message)
        if self._depth and (not text or (self.has_lines and text.endswith("\n"))):
            return self._invalid("premature EOF")
        return None

    def send(self, event: tuple[str, Any]) -> None:
        """ijson calls this with each bracket, key and plain value."""
        kind, value = event
        if kind == "start_array" and not self._depth:
            self._depth, self._in_list, self._items, self.lists = 1, True, 0, self.lists + 1
            return
        if kind in ("start_map", "start_array"):
            self._depth += 1
            if self._depth > DEEPEST + self._in_list and not self._too_deep:
                self._too_deep = True
                self.found.append(Unreadable(self._place(), f"it is nested more than {DEEPEST} levels deep"))
        elif kind in ("end_map", "end_array"):
            self._depth -= 1
        if not self._depth:
            self.has_lines |= self.began == self._line
        if self._depth < self._in_list:
            self._in_list = False
            return
        if not self._too_deep:
            self._builder.event(kind, value)
        if self._depth == self._in_list:
            if not self._too_deep:
                self.found.append(
                    JsonRecord(self._place(), self._builder.value, self._size, self.lists * self._in_list)
                )
            self._builder, self._size, self._items, self._too_deep = ijson.ObjectBuilder(), 0, self._items + 1, False

    def _place(self) -> str:
        if self._in_list:
            return f"line {self.began}, " * self.has_lines + f"item {self._items + 1}"
        return f"line {self.began}" * self.has_lines

    def _invalid(self, message: str) -> Unreadable:
        """ijson gives the cause on one line, and the text around the fault on the next."""
        cause, near, *_ = *message.split("\n"), ""
        plain = (words for sign, words in _PLAINER.items() if sign in cause or near.lstrip().startswith(sign))
        cause = f"this is not valid JSON ({next(plain, cause.partition(': ')[2].rstrip('.'))})"
        cause += f" near {one_line(near, 80)}" * bool(near.strip())
        if self._in_list:
            return Unreadable(f"line {self._line}, item {self._items + 1}", f"{cause}. The list is read no further")
        return Unreadable(f"line {self._line}", cause)


def _fragments(start: bytes, pieces: Iterator[bytes]) -> Iterator[tuple[str, bool]]:
    """Each line, a long one in parts, and whether it starts a line. The last is empty."""
    try:
        texts = codecs.iterdecode(chain([start], pieces), find_encoding(start), "replace")
    except ValueError as error:
        raise Unreadable("", str(error)) from None
    held, starts_line = "", True
    for text in chain(texts, [None]):
        # An escape that the end of a piece cuts in two waits for its rest. The final space ends a bare number.
        text, held = _split_before_escapes(held + text) if text else (f"{held} ", "")
        text = _UNSTORABLE.sub(lambda found: "\ufffd" if found[1] else found[0], text).replace("\0", "\ufffd")
        for part in io.StringIO(text):
            # Files joined with cat keep their byte-order marks, and DOS marks a file's end.
            yield (part.lstrip("\ufeff\x1a") or " " if starts_line else part), starts_line
            starts_line = part.endswith("\n")
    yield "", False


def _split_before_escapes(text: str) -> tuple[str, str]:
    end = len(text)
    while (found := text.rfind("\\", max(end - 6, 0), end)) >= 0:
        end = found
    return text[:end], text[end:]
