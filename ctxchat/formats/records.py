"""Reads JSON or JSON Lines as a stream of records, holding little more than one of them at a time."""

import codecs
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from ctxchat.core.decode import find_encoding
from ctxchat.core.text import storable

LARGEST_CONVERSATION = 500_000_000  # characters of JSON
DEEPEST = 100
PIECE = 1 << 20

_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"
_TOO_LARGE = "it holds one conversation of over 500 MB, which is more than ctxchat imports"
_GAP = re.compile(r"[\s\ufeff\x1a]*")  # files joined with cat keep their byte-order marks
_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[{])|([\]}])', re.DOTALL)
_MARGIN = 32  # a number, word or escape that the window cuts in two fails, or ends, this near its edge
_decode = json.JSONDecoder(strict=False, parse_constant=lambda _: None).raw_decode


class Unreadable(Exception):
    """Says what is wrong at one place of a file. The importer adds the file's name."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(cause)
        self.place = place
        self.cause = cause


class _Bad(Unreadable):
    """One value is at fault, and not the whole file."""


class JsonRecord(NamedTuple):
    """An item of an outermost list, or else an outermost value. Its text is storable."""

    place: str
    value: Any
    size: int = 0
    group: int = 0  # which of the file's lists it is in, from 1

    def within(self, place: str) -> str:
        return f"{self.place}, {place}" if self.place else place


def read_records(pieces: Iterable[bytes], passed_over: Callable[[Unreadable], None]) -> Iterator[JsonRecord]:
    """Goes on after a bad record where the next one can be found, and else raises Unreadable."""
    window = _Window(_texts(pieces))
    lists, first = 0, True
    while window.peek():
        line = window.line()
        is_list = window.take("[")
        try:
            if is_list:
                lists += 1
                yield from _items(window, lists, "" if first else f"line {line}, ", passed_over)
            else:
                value, size = window.value(f"line {line}")
                yield JsonRecord("" if first and not window.peek() else f"line {line}", value, size)
        except _Bad as error:
            if (first and is_list) or not window.pass_line():
                raise
            passed_over(error)
        first = False


def of_one_conversation(records: Iterable[JsonRecord]) -> Iterator[JsonRecord]:
    """For records that will all be held at once."""
    total = 0
    for record in records:
        if (total := total + record.size) > LARGEST_CONVERSATION:
            raise Unreadable("", _TOO_LARGE)
        yield record


def _items(
    window: "_Window", group: int, start: str, passed_over: Callable[[Unreadable], None]
) -> Iterator[JsonRecord]:
    number = 0
    while not window.take("]"):
        if number and not window.take(","):
            raise window.invalid("Expecting ',' delimiter", window.at)
        if number and window.peek() == "]":
            raise window.invalid("No comma may follow the last item", window.at)
        number += 1
        place = f"{start}item {number}"
        try:
            value, size = window.value(place)
        except _Bad as error:
            if not window.pass_brackets():
                raise
            passed_over(error)
        else:
            yield JsonRecord(place, value, size, group)


class _Window:
    def __init__(self, texts: Iterator[str]) -> None:
        self._texts, self._text, self.at = texts, "", 0
        self._line, self._column, self._counted = 1, 1, 0

    def peek(self) -> str:
        """The next character that is not a space, or none at the end."""
        while True:
            if gap := _GAP.match(self._text, self.at):
                self.at = gap.end()
            if self.at < len(self._text) or not self._grow():
                return self._text[self.at : self.at + 1]

    def take(self, mark: str) -> bool:
        found = self.peek() == mark
        self.at += found
        return found

    def line(self) -> int:
        self._line, self._column = self._position(self.at)
        self._counted = self.at
        return self._line

    def value(self, place: str) -> tuple[Any, int]:
        """With its size. After a failure the window is still at its start."""
        self.peek()
        while True:
            try:
                value, end = _decode(self._text, self.at)
            except json.JSONDecodeError as error:
                cut = error.pos > len(self._text) - _MARGIN or error.msg.startswith("Unterminated")
                if not (cut and self._grow()):
                    raise self.invalid(error.msg, error.pos) from None
            except RecursionError:
                raise _Bad(place, _TOO_DEEP) from None
            except ValueError:
                raise _Bad(place, "a number has too many digits") from None
            else:
                if end < len(self._text) - _MARGIN or not self._grow():
                    break
        if _is_too_deep(value):
            raise _Bad(place, _TOO_DEEP)
        if self._text.find("\\u0000", self.at, end) >= 0 or not _is_encodable(value):
            value = _cleaned(value)
        size, self.at = end - self.at, end
        return value, size

    def pass_line(self) -> bool:
        """Move on to the next line that opens an object, unless this is one object laid out over many lines."""
        if self._text.startswith(("{\n", "{\r"), self.at):
            return False
        while (found := self._text.find("\n{", self.at)) < 0:
            self.at = max(self.at, len(self._text) - 1)
            if not self._grow():
                self.at = len(self._text)
                return True
        self.at = found + 1
        return True

    def pass_brackets(self) -> bool:
        """Move past the object or list that starts here, if its brackets close."""
        while self.peek() in ("{", "["):
            depth = 0
            for found in _BRACKET.finditer(self._text, self.at):
                depth += bool(found[1]) - bool(found[2])
                if depth == 0:
                    self.at = found.end()
                    return True
                if depth > 100 * DEEPEST:
                    return False
            if len(self._text) - self.at > 64 * PIECE or not self._grow():
                break
        return False

    def invalid(self, message: str, at: int) -> _Bad:
        before, after = self._text[max(at - 200, 0) : at], self._text[at : at + 200]
        if not after.strip() or message.startswith("Unterminated"):
            message = "the file ends too early"
        elif after.startswith("```"):
            message = "remove the ``` lines around it"
        elif after.startswith(("//", "/*", "#")):
            message = "it cannot have comments"
        elif before.rstrip().endswith(",") and after.startswith(("]", "}")):
            message = "no comma may follow the last item"
        line, column = self._position(at)
        cause = f"this is not valid JSON ({message[0].lower()}{message[1:].removesuffix(' at')})"
        return _Bad(f"line {line}, column {column}", cause)

    def _position(self, at: int) -> tuple[int, int]:
        if breaks := self._text.count("\n", self._counted, at):
            return self._line + breaks, at - self._text.rfind("\n", self._counted, at)
        return self._line, self._column + at - self._counted

    def _grow(self) -> bool:
        """Drop what is read and at least double the rest, so that decoding a value afresh stays linear."""
        held, more = len(self._text) - self.at, list[str]()
        if held > LARGEST_CONVERSATION:
            raise Unreadable(f"line {self.line()}", _TOO_LARGE)
        wanted = min(held, LARGEST_CONVERSATION - held)
        for text in self._texts:
            more.append(text)
            if (wanted := wanted - len(text)) < 0:
                break
        if not any(more):
            return False
        self.line()
        self._text, self.at, self._counted = "".join([self._text[self.at :], *more]), 0, 0
        return True


def _texts(pieces: Iterable[bytes]) -> Iterator[str]:
    decoder, undecided = None, True
    for piece in pieces:
        if decoder is None:
            try:
                encoding = find_encoding(piece)
            except ValueError as error:
                raise Unreadable("", str(error)) from None
            decoder = codecs.getincrementaldecoder(encoding.codec)("replace")
            undecided = encoding.codec == "utf-8" and piece.isascii()
        elif undecided and not piece.isascii():  # until here, UTF-8 and Windows-1252 look the same
            undecided = False
            with suppress(ValueError):
                if find_encoding(piece).codec == "cp1252":
                    decoder = codecs.getincrementaldecoder("cp1252")("replace")
        yield decoder.decode(piece).replace("\0", "\ufffd")
    if decoder:
        yield decoder.decode(b"", True)


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(DEEPEST):
        inner = (each.values() if type(each) is dict else each for each in level)
        if not (level := [each for values in inner for each in values if type(each) in (dict, list)]):
            return False
    return True


def _is_encodable(value: Any) -> bool:
    """Far quicker than searching each string for half a character."""
    try:
        msgspec.json.encode(value)
    except UnicodeError:
        return False
    return True


def _cleaned(value: Any) -> Any:
    if isinstance(value, list):
        return [_cleaned(each) for each in value]
    if isinstance(value, dict):
        return {storable(key): _cleaned(each) for key, each in value.items()}
    return storable(value) if isinstance(value, str) else value
