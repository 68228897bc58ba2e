"""Reads a JSON or JSON Lines file into records, which each format then makes sense of."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ctxchat.core.decode import decode
from ctxchat.core.text import storable

LARGEST_FILE = 1_000_000_000
DEEPEST = 100
_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"
_GAP = re.compile(r"[\s\ufeff\x1a]*")  # files joined with cat keep their byte-order marks


class Unreadable(Exception):
    """Says what is wrong at one place of a file. The importer adds the file's name."""

    def __init__(self, place: str, cause: str) -> None:
        super().__init__(cause)
        self.place = place
        self.cause = cause


class Record(NamedTuple):
    """A line of JSON Lines, an item of a file that is one list, or else the whole file. Its text is storable."""

    place: str
    value: Any

    def within(self, place: str) -> str:
        return f"{self.place}, {place}" if self.place else place


def read_records(path: Path) -> list[Record]:
    records = _values(_text(path))
    if len(records) == 1 and isinstance(records[0].value, list):
        records = [Record(f"item {number}", item) for number, item in enumerate(records[0].value, 1)]
    elif len(records) == 1:
        records = [Record("", records[0].value)]
    return [Record(place, _clean(value, place, 1)) for place, value in records]


def _text(path: Path) -> str:
    data = bytearray()
    try:
        with path.open("rb") as file:
            # In pieces, since a pipe has no size to ask for.
            while piece := file.read(1 << 20):
                data += piece
                if max(len(data), path.stat().st_size) > LARGEST_FILE:
                    raise Unreadable("", "it is over 1 GB. Split it into smaller files")
        if data.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise Unreadable("", "it is an archive. Unpack it, and import the JSON files inside")
        return decode(bytes(data))
    except OSError as error:
        raise Unreadable("", f"it cannot be read ({error.strerror})") from None
    except ValueError as error:
        raise Unreadable("", str(error)) from None


def _values(text: str) -> list[Record]:
    decoder = json.JSONDecoder(strict=False, parse_constant=lambda _: None)
    records = []
    line, counted, position = 1, 0, _skip(text, 0)
    while position < len(text):
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise Unreadable(place, f"this is not valid JSON ({_explain(error)})") from None
        except RecursionError:
            raise Unreadable(f"line {line}", _TOO_DEEP) from None
        except ValueError:
            raise Unreadable(f"line {line}", "a number has too many digits") from None
        records.append(Record(f"line {line}", value))
        position = _skip(text, end)
    return records


def _explain(error: json.JSONDecodeError) -> str:
    before, after = error.doc[max(error.pos - 200, 0) : error.pos], error.doc[error.pos : error.pos + 200]
    if not after.strip() or error.msg.startswith("Unterminated"):
        return "the file ends too early"
    if after.startswith("```"):
        return "remove the ``` lines around it"
    if after.startswith(("//", "/*", "#")):
        return "it cannot have comments"
    if before.rstrip().endswith(",") and after.startswith(("]", "}")):
        return "no comma may follow the last item"
    return error.msg[0].lower() + error.msg[1:].removesuffix(" at")


def _skip(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _clean(value: Any, place: str, depth: int) -> Any:
    """Containers change in place, so that a large file is not held twice."""
    if isinstance(value, str):
        return storable(value)
    if depth > DEEPEST:
        raise Unreadable(place, _TOO_DEEP)
    if isinstance(value, list):
        value[:] = [_clean(each, place, depth + 1) for each in value]
    elif isinstance(value, dict):
        cleaned = {storable(key): _clean(each, place, depth + 1) for key, each in value.items()}
        value.clear()
        value.update(cleaned)
    return value
