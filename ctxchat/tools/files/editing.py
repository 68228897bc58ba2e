"""Works out the smallest splices that make a change.

A model repeats unchanged text around what it changes, and writes every line end as it likes. So its old and new text
are compared, and only what differs is touched. A new line gets the end of the line that it is put into.
"""

import difflib
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from ctxchat.core.text import shared_ends
from ctxchat.core.tool import ToolError
from ctxchat.tools.files.splicing import Splice, spliced

_END = re.compile(r"\r\n|\r(?!\n)|(?<!\r)\n")
_WORD = re.compile(r"[A-Za-z0-9_]+| +|.", re.DOTALL)
_MOST_SEARCHED = 5_000  # lines, for one that is like the text to replace
_MOST_LINES_NAMED = 5
_MOST_PAIRS = 1_000_000  # of an old and a new word; comparing them takes time in proportion
_HOPELESS_PAIRS = 100 * _MOST_PAIRS  # With more, all that lies between the shared ends counts as replaced.


def line_end(text: str) -> str:
    """Return the line end that is most common in a text."""
    both = text.count("\r\n")
    counts = {"\n": text.count("\n") - both, "\r\n": both, "\r": text.count("\r") - both}
    return max(counts, key=counts.__getitem__)


def rewritten(text: str, new: str) -> list[Splice]:
    """Return the splices that turn all of a text into another."""
    if not _END.search(text):
        return list(_differences(text, new))
    old = _END.sub("\n", text) if line_end(text) == "\r" else text
    return _replacing(text, [(0, len(text))], old, new)


def edited(name: str, text: str, old: str, new: str, everywhere: bool) -> tuple[list[Splice], list[int]]:
    """Return the splices of an edit and where each match of `old` starts, or raise ToolError."""
    if not old:
        raise ToolError("bad_arguments", "old is empty. Give the text to replace, or use write_file for a whole file.")
    pattern = re.compile(f"(?:{_END.pattern})".join(map(re.escape, _END.split(old))))
    spans = [found.span() for found in pattern.finditer(text)]
    starts = [start for start, _ in spans]
    if not starts:
        raise ToolError("not_found", f"The text to replace (old) is not in {name}. {_hint(text, old)}")
    if not everywhere:
        if len(starts) == 1 and (overlapping := pattern.search(text, starts[0] + 1)):
            starts.append(overlapping.start())
        if len(starts) > 1:
            lines = ", ".join(str(line_at(text, start)) for start in starts[:_MOST_LINES_NAMED])
            if len(starts) > _MOST_LINES_NAMED:
                lines += ", …"
            advice = "Add neighbouring lines to make it unique, or set all to true."
            raise ToolError("bad_arguments", f"old is in {name} {len(starts)} times (lines {lines}). {advice}")
    splices = _replacing(text, spans, old, new)
    if spliced(text, splices) == text:
        raise ToolError("bad_arguments", "old and new are the same, so nothing would change.")
    return splices, starts


def _replacing(text: str, spans: Sequence[tuple[int, int]], old: str, new: str) -> list[Splice]:
    """Each span of the text holds `old`, though perhaps with other line ends."""
    ends = list((_END if line_end(text) == "\r" else re.compile(r"\r?\n")).finditer(text))
    if ends:
        new = new.replace("\r\n", "\n")
    differences = list(_differences(old.replace("\r\n", "\n"), new))
    splices = []
    for first, last in spans:
        # The differences count CR LF as one character. These are the places, so counted, where the span has two.
        pairs = [found.start() - earlier for earlier, found in enumerate(re.finditer("\r\n", text[first:last]))]
        for each in differences:
            start = first + each.start + bisect_left(pairs, each.start)
            end = first + each.end + bisect_left(pairs, each.end)
            splices.append(Splice(start, end, each.text.replace("\n", _end_at(ends, start))))
    return splices


def _end_at(ends: Sequence[re.Match[str]], position: int) -> str:
    """Return the end of the line that holds a position. A last line without one takes that of the line before."""
    if not ends:
        return "\n"
    following = bisect_left(ends, position, key=lambda end: end.start())
    return ends[min(following, len(ends) - 1)][0]


def _differences(old: str, new: str) -> Iterator[Splice]:
    """Compare by lines, and then by words within the lines that differ."""
    for block in _differing(old.splitlines(keepends=True), new.splitlines(keepends=True), thorough=False):
        old_words = _WORD.findall(old, block.start, block.end)
        new_words = _WORD.findall(block.text)
        thorough = len(old_words) * len(new_words) <= _MOST_PAIRS
        for each in _differing(old_words, new_words, thorough=thorough):
            yield Splice(block.start + each.start, block.start + each.end, each.text)


def _differing(old: list[str], new: list[str], *, thorough: bool) -> Iterator[Splice]:
    """Unless it is thorough, difflib saves time by not matching on the most frequent parts."""
    offsets = [0, *accumulate(map(len, old))]
    first, from_end = shared_ends(old, new)
    old = old[first : len(old) - from_end]
    new = new[first : len(new) - from_end]
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=not thorough)
    hopeless = len(old) * len(new) > _HOPELESS_PAIRS
    changes = [("replace", 0, len(old), 0, len(new))] if hopeless else matcher.get_opcodes()
    for kind, old_from, old_to, new_from, new_to in changes:
        if kind != "equal":
            yield Splice(offsets[first + old_from], offsets[first + old_to], "".join(new[new_from:new_to]))


def line_at(text: str, position: int) -> int:
    return len(_END.findall(text, 0, position)) + 1


def _hint(text: str, old: str) -> str:
    if old.split() and (found := re.search(r"\s+".join(map(re.escape, old.split())), text)):
        return f"Line {line_at(text, found.start())} has it with other spacing. Copy the spaces and tabs exactly."
    lines = [line.strip()[:200] for line in islice(_END.split(text), _MOST_SEARCHED)]
    first_line = _END.split(old.strip())[0].strip()[:200]
    close = difflib.get_close_matches(first_line, lines, n=1, cutoff=0.7)
    advice = "Read the file again and copy the text exactly."
    if close and close[0]:
        return f"Something like it starts at line {lines.index(close[0]) + 1}. {advice}"
    return advice
