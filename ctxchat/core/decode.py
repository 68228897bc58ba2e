"""Tells what bytes hold: text as people save it, or an image."""

import base64
import re

from ctxchat.core.message import Attachment, Image
from ctxchat.core.text import storable

# UTF-16 and UTF-32 only with a byte-order mark: without one, small images and archives pass for them.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
_COMMON = (*_UNICODE, "cp1252", "gb18030", "big5", "cp932", "cp949")
# With these to choose from, chardet misreads short Western texts such as "café", so they need more to go by.
_OTHERS = ("cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp874", "koi8-r", "euc_jis_2004")
# A word in another script than Latin (half of each Shift JIS kana may be ASCII), or ten accented letters.
_LETTERS = rb"\x9a\x9c\x9e\x9f\xb3\xb9\xbf-\xff"
_ENOUGH_TO_GO_BY = re.compile(rb"\A(?:[^%b]*+[%b]){10}|[\x80-\xff]{3}|[\x82\x83].[\x82\x83]" % (_LETTERS, _LETTERS))
_NAMES = {"gb18030": "GBK/GB18030", "big5hkscs": "Big5", "cp932": "Shift JIS", "euc_jis_2004": "EUC-JP"}
# Terminal output and DOS files have these, and chardet counts them as signs of binary data.
_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\v\f\x1a\x1b", b" " * 6)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def decode(data: bytes, encoding: str = "") -> str:
    """The text, its line ends unchanged. Raises ValueError for binary data."""
    return storable(data.decode(encoding or find_encoding(data), "replace"))


def find_encoding(data: bytes) -> str:
    """The codec for a file or its start. Raises ValueError for binary data."""
    import chardet

    choices: tuple[str, ...] = _COMMON
    if not (data.isascii() or b"\0" in data or data[:2] in (b"\xff\xfe", b"\xfe\xff")) and _ENOUGH_TO_GO_BY.search(
        data
    ):
        data, choices = _without_plain_lines(data), _COMMON + _OTHERS
    # The space keeps a text that begins "BMW" or "MZ," from passing for a bitmap or a program.
    sample = b" " * data[:1].isalpha() + data.translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=choices, compat_names=False)
    if found["encoding"] is None:
        raise ValueError("it is binary data, not text")
    return found["encoding"].replace("ascii", "utf-8")  # so that any character can be added


def _without_plain_lines(data: bytes) -> bytes:
    """chardet judges by the first 16 KB, where code would outvote its comments."""
    lines = data.splitlines(keepends=True)
    signature = lines[0][:8] if lines[0].isascii() else b""  # of a binary format, such as PDF
    declared = [line for line in lines[:2] if line.isascii() and b"coding" in line]
    return b"".join([signature, b"\n" * bool(signature), *declared, *(line for line in lines if not line.isascii())])


def encoding_name(encoding: str) -> str:
    """What people call a codec. Empty for UTF-8, which goes without saying."""
    return "" if encoding.startswith("utf-8") else _NAMES.get(encoding, encoding.upper().replace("_", "-"))


def attachment_of(name: str, data: bytes) -> Attachment:
    """Its name tells the user and the model of any encoding but UTF-8. Raises ValueError for binary data."""
    encoding = find_encoding(data)
    told = encoding_name(encoding)
    return Attachment(f"{name} (read as {told})" if told else name, decode(data, encoding))


def image_of(data: bytes) -> Image | None:
    """None for anything but a PNG, JPEG, GIF or WebP, which are what providers take."""
    import chardet

    # With UTF-16 to choose from, a header full of NULs passes for it.
    kind = chardet.detect(data[:16], include_encodings=["utf-8"], no_match_encoding="utf-8")["mime_type"]
    return Image(f"data:{kind};base64,{base64.b64encode(data).decode()}") if kind in _IMAGE_TYPES else None
