"""Reads text as people save it, in whichever common encoding."""

import codecs
import re
import unicodedata
from typing import NamedTuple

from ctxchat.core.text import storable

_SAMPLE = 65_536
_CONTROL = re.compile("[\0-\x06\x0e-\x19\x1c-\x1f]")  # not those of terminal output and old text files
_WIDTHS = {"utf-32-le": 4, "utf-32-be": 4, "utf-16-le": 2, "utf-16-be": 2}
_SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"PK\x03\x04", b"\x1f\x8b", b"\x7fELF", b"SQLite format 3\0")


class Encoding(NamedTuple):
    codec: str
    mark: bytes = b""  # the byte-order mark that the file starts with

    def decode(self, data: bytes) -> str:
        return storable(data.removeprefix(self.mark).decode(self.codec, "replace"))

    def encode(self, text: str) -> bytes:
        """Raises UnicodeEncodeError for a character that the encoding lacks."""
        return self.mark + text.encode(self.codec)


# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKED = [Encoding(codec, "\ufeff".encode(codec)) for codec in ("utf-8", *_WIDTHS)]


def decode(data: bytes) -> str:
    """The text, its line ends unchanged. Raises ValueError for binary data."""
    return find_encoding(data).decode(data)


def find_encoding(data: bytes) -> Encoding:
    """Takes a whole file, or a start of it whose length four divides. Raises ValueError for binary data."""
    encoding = next((each for each in _MARKED if data.startswith(each.mark)), None) or Encoding(_unmarked(data))
    if data.startswith(_SIGNATURES) or _is_noise(data[:_SAMPLE].decode(encoding.codec, "replace")):
        raise ValueError("it is binary data, not text")
    return encoding


def _unmarked(data: bytes) -> str:
    sample = data[:_SAMPLE]
    # Without `final`, a character that the end of the data cuts in two is no error.
    text, used = codecs.utf_8_decode(data, "replace", False)
    damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    if b"\0" in sample:
        if codec := _wide(sample, could_be_utf8=not damaged and not _is_noise(text[:_SAMPLE])):
            return codec
        if damaged:
            raise ValueError("it is binary data, not text")
    intact = 0 if text.isascii() else len(text) - len(text.encode("ascii", "ignore")) - damaged
    # A few bad bytes among good sequences are damage; reading them all as Windows-1252 would garble the rest.
    if intact > damaged or (not damaged and (used == len(data) or len(data) >= _SAMPLE)):
        return "utf-8"
    return "cp1252"


def _wide(sample: bytes, could_be_utf8: bool) -> str | None:
    """UTF-16 or UTF-32 without a mark. Nearly any bytes are valid UTF-16, so the result must look like writing."""
    best, most = None, 0
    for codec, width in _WIDTHS.items():
        if len(sample) % width:
            continue
        try:
            text = codecs.getincrementaldecoder(codec)().decode(sample)
        except UnicodeError:
            continue
        if _CONTROL.search(text) or any(unicodedata.category(each) == "Cn" for each in set(text) if each <= "\uffff"):
            continue
        plain = len(text.encode("ascii", "ignore"))
        spaced = not could_be_utf8 and (" " in text or "\n" in text)
        if plain > most and (width == 4 or plain * 3 >= len(text) or spaced):
            best, most = codec, plain
    return best


def _is_noise(text: str) -> bool:
    return len(_CONTROL.findall(text)) > max(1, len(text) // 50)
