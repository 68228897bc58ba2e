"""Tells what bytes hold: text as people save it, or an image."""

import base64

from ctxchat.core.message import Image
from ctxchat.core.text import storable

# UTF-16 and UTF-32 only with a byte-order mark: without one, small images and archives pass for them.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32")
# With a second one-byte encoding to choose from, chardet misreads short Western texts such as "café".
_ENCODINGS = (*_UNICODE, "cp1252", "gb18030", "big5", "cp932", "cp949")
# Terminal output and DOS files have these, and chardet counts them as signs of binary data.
_CONTROLS_AS_SPACES = bytes.maketrans(b"\a\b\v\f\x1a\x1b", b" " * 6)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def decode(data: bytes) -> str:
    """The text, its line ends unchanged. Raises ValueError for binary data."""
    return storable(data.decode(find_encoding(data), "replace"))


def find_encoding(data: bytes) -> str:
    """The codec for a file or its start. Raises ValueError for binary data."""
    import chardet

    # The space keeps a text that begins "BMW" or "MZ," from passing for a bitmap or a program.
    sample = b" " * data[:1].isalpha() + data.translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        raise ValueError("it is binary data, not text")
    return found["encoding"].replace("ascii", "utf-8")  # so that any character can be added


def image_of(data: bytes) -> Image | None:
    """None for anything but a PNG, JPEG, GIF or WebP, which are what providers take."""
    import chardet

    # With UTF-16 to choose from, a header full of NULs passes for it.
    kind = chardet.detect(data[:16], include_encodings=["utf-8"], no_match_encoding="utf-8")["mime_type"]
    return Image(f"data:{kind};base64,{base64.b64encode(data).decode()}") if kind in _IMAGE_TYPES else None
