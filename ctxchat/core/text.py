"""Makes outside text safe to store and to show, and words figures."""

import re
import time
from contextlib import suppress
from pathlib import Path

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SEQUENCE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def storable(text: str) -> str:
    """Replace what UTF-8, SQLite or a provider cannot take: NULs and lone surrogates."""
    if not _UNSTORABLE.search(text):
        return text
    # The round trip joins the halves of a pair that arrived as two characters.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").replace("\0", "\ufffd")


def printable(text: str) -> str:
    """Drop escape sequences and control characters, keeping newlines and tabs."""
    if not _CONTROL.search(text):
        return text
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROL.sub("", _SEQUENCE.sub("", text))


def one_line(text: str, width: int) -> str:
    """Return the start of `text` as one printable line of at most `width` characters."""
    line = " ".join(printable(text.lstrip()[: width * 8]).split())
    return line if len(line) <= width else line[: width - 1].rstrip() + "…"


def short_path(folder: str) -> str:
    """Return the folder on one line, with ~ for the home folder."""
    with suppress(ValueError, RuntimeError):
        folder = str("~" / Path(folder).relative_to(Path.home()))
    return one_line(folder, 1000)


def short_count(number: int) -> str:
    """Word a number as 950, 9.4k, 200k or 1.2M."""
    if abs(number) < 1000:
        return str(number)
    if abs(number) < 999_950:  # A larger one would be rounded to 1000k.
        return f"{number / 1000:.1f}".removesuffix(".0") + "k"
    return f"{number / 1_000_000:.1f}".removesuffix(".0") + "M"


def dollars(amount: float) -> str:
    """Word an amount to the cent, or with more digits where cents would show nothing."""
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def clock(seconds: float) -> str:
    """Word a running time as "8 s" or "2:05"."""
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}" if minutes else f"{rest} s"


def duration(seconds: float) -> str:
    """Word a length of time as "40 s", "12 min", "3 h" or "2 days"."""
    if seconds < 60:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    if seconds < 2 * 86400:
        return f"{seconds / 3600:.0f} h"
    return f"{seconds / 86400:.0f} days"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shared_ends(old: list[str], new: list[str]) -> tuple[int, int]:
    """Return how many lines or words two texts share at their start, and how many more at their end."""
    at_start = _shared_start(old, new)
    return at_start, _shared_start(old[at_start:][::-1], new[at_start:][::-1])


def _shared_start(old: list[str], new: list[str]) -> int:
    differing = (at for at, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differing, min(len(old), len(new)))


def day(moment: float) -> str:
    """Return the date in the user's time zone, or nothing for a message that an import gave no time."""
    return time.strftime("%Y-%m-%d", time.localtime(moment)) if moment else ""
