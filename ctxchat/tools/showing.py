"""Shows a command or a change for the user to allow, with invisible characters spelled out."""

import difflib
import re
from collections.abc import Iterable, Sequence

from ctxchat.core.entry import Diff
from ctxchat.core.report import FileDiff
from ctxchat.core.text import shared_ends

_ODD = re.compile(r"[^ -~\n\t]")
# Python counts these as printable, though they draw nothing.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT = 3
_CHANGE = re.compile(r"^(?P<removed>-.*\n(?:[-\\].*\n)*+)(?P<added>(?:\+.*\n?)*+)", re.MULTILINE)
_LONGEST_KEPT = 10_000  # characters
_KEPT_OF_A_SIDE = 3_000  # characters of the replacement in which a logged diff ends
_MOST_COMPARED = 5_000  # lines; difflib's time grows with their square


def visible(text: str) -> str:
    """Spell out each control or invisible character but newline and tab."""

    def spelled(found: re.Match[str]) -> str:
        return found[0] if found[0].isprintable() and not _BLANK.match(found[0]) else f"<U+{ord(found[0]):04X}>"

    return _ODD.sub(spelled, text)


def visible_line(text: str) -> str:
    return visible(text).replace("\n", "<U+000A>").replace("\t", "<U+0009>")


def diff(name: str, before: str | None, after: str, line_end: str) -> FileDiff:
    """Return a unified diff. `before` is None for a new file. Any line end but the usual one is spelled out."""
    old = _LINE.findall(before or "")
    new = _LINE.findall(after)
    rows: list[str] = []

    def add(sign: str, lines: list[str]) -> None:
        for line in lines:
            rows.append(sign + visible(line.removesuffix(line_end).removesuffix("\n")))
            if not line.endswith(("\r", "\n")):
                rows.append("\\ No newline at end of file")

    # The lines that both texts start and end with are left out of the comparison, but for some context.
    same_at_start, same_at_end = shared_ends(old, new)
    skipped = max(same_at_start - _CONTEXT, 0)
    skipped_at_end = max(same_at_end - _CONTEXT, 0)
    old = old[skipped : len(old) - skipped_at_end]
    new = new[skipped : len(new) - skipped_at_end]
    for hunk in _hunks(old, new):
        _, old_first, _, new_first, _ = hunk[0]
        _, _, old_end, _, new_end = hunk[-1]
        rows.append(f"@@ -{_span(skipped, old_first, old_end)} +{_span(skipped, new_first, new_end)} @@")
        for kind, old_from, old_to, new_from, new_to in hunk:
            if kind == "equal":
                add(" ", old[old_from:old_to])
            else:
                add("-", old[old_from:old_to])
                add("+", new[new_from:new_to])
    hunks = "\n".join(rows)
    name = visible_line(name)
    old_name = "/dev/null" if before is None else f"a/{name}"
    return FileDiff(name, f"--- {old_name}\n+++ b/{name}", hunks, hunks.count("\n+"), hunks.count("\n-"))


def _hunks(old: list[str], new: list[str]) -> Iterable[Sequence[tuple[str, int, int, int, int]]]:
    if min(len(old), len(new)) > _MOST_COMPARED:
        return [[("replace", 0, len(old), 0, len(new))]]
    return difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT)


def as_logged(file: FileDiff) -> Diff:
    """Return a diff as it is logged: without its heading, and only its start if it is long."""
    if len(file.hunks) <= _LONGEST_KEPT:
        return Diff(file.hunks, file.added, file.removed)
    return Diff(f"{_start_of(file.hunks)}\n… /diff shows all of it", file.added, file.removed)


def _start_of(hunks: str) -> str:
    """Return the start of a long diff. If it would end within a replacement, it has the start of both sides."""
    for change in _CHANGE.finditer(hunks):
        if change.start() >= _LONGEST_KEPT:
            break
        if change["added"] and change.end() > _LONGEST_KEPT:
            removed = _whole_lines(change["removed"], _KEPT_OF_A_SIDE)
            if len(change["removed"]) > _KEPT_OF_A_SIDE:
                removed += "\n… more is removed"
            return f"{hunks[: change.start()]}{removed}\n{_whole_lines(change['added'], _KEPT_OF_A_SIDE)}"
    return _whole_lines(hunks, _LONGEST_KEPT)


def _whole_lines(text: str, most: int) -> str:
    """Return at most so many characters, up to the end of a line unless that would lose most of them."""
    start = text[:most]
    end = start.rfind("\n")
    if len(text) > most and end > most // 2:
        return start[:end]
    return start.removesuffix("\n")


def _span(skipped: int, first: int, end: int) -> str:
    """Lines count from 1, and an empty span is named by the line before it."""
    if end == first:
        return f"{skipped + first},0"
    return f"{skipped + first + 1},{end - first}"
