"""Works out a file's new text, in the file's own line ends."""

import difflib
import re
from itertools import islice

from ctxchat.core.tool import ToolError

_END = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")
_MOST_SEARCHED = 5_000


def line_end(text: str) -> str:
    """The most common one."""
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def with_line_ends_of(original: str, text: str) -> str:
    return re.sub(r"\r?\n", line_end(original), text) if _END.search(original) else text


def edited(name: str, text: str, old: str, new: str, everywhere: bool) -> tuple[str, list[int]]:
    """The new text, and where in the old one each replacement starts. Raises ToolError."""
    if not old:
        raise ToolError("bad_arguments", "old is empty. Give the text to replace, or use write_file for a whole file.")
    pattern = re.compile(f"(?:{_END.pattern})".join(map(re.escape, _END.split(old))))
    starts = [found.start() for found in pattern.finditer(text)]
    if not starts:
        raise ToolError("not_found", f"The text to replace (old) is not in {name}. {_hint(text, old)}")
    if not everywhere:
        if len(starts) == 1 and (overlapping := pattern.search(text, starts[0] + 1)):
            starts.append(overlapping.start())
        if len(starts) > 1:
            lines = ", ".join(str(line_at(text, start)) for start in starts[:5]) + ", …" * (len(starts) > 5)
            advice = "Add neighbouring lines to make it unique, or set all to true."
            raise ToolError("bad_arguments", f"old is in {name} {len(starts)} times (lines {lines}). {advice}")
    new = with_line_ends_of(text, new)
    result = pattern.sub(lambda _: new, text)
    if result == text:
        raise ToolError("bad_arguments", "old and new are the same, so nothing would change.")
    return result, starts


def line_at(text: str, position: int) -> int:
    return len(_END.findall(text, 0, position)) + 1


def _hint(text: str, old: str) -> str:
    if old.split() and (found := re.search(r"\s+".join(map(re.escape, old.split())), text)):
        return f"Line {line_at(text, found.start())} has it with other spacing. Copy the spaces and tabs exactly."
    lines = [line.strip()[:200] for line in islice(_END.split(text), _MOST_SEARCHED)]
    close = difflib.get_close_matches(_END.split(old.strip())[0].strip()[:200], lines, 1, 0.7)
    where = f"Something like it starts at line {lines.index(close[0]) + 1}. " if close and close[0] else ""
    return f"{where}Read the file again and copy the text exactly."
