"""Finds the words in which a removed line differs from the line that replaces it."""

import re
from difflib import SequenceMatcher
from itertools import accumulate

from ctxchat.core.text import shared_ends

_TOKEN = re.compile(r"\w+|\s+|.")
_LOOK_AHEAD = 8  # added lines among which a removed line's replacement is sought
_LEAST_ALIKE = 0.4  # the share of tokens that two lines have in common. Below it, nearly all would be marked
_MOST_COMPARED = 150  # tokens; difflib's time grows with their square, so a longer difference is marked as one


def changed_words(removed: dict[int, str], added: dict[int, str]) -> dict[int, list[range]]:
    """Pair the lines of one change in order, and return the characters that differ, under the keys of their lines."""
    marks: dict[int, list[range]] = {}
    unpaired = {key: _TOKEN.findall(text) for key, text in added.items()} if removed else {}
    for key, text in removed.items():
        old = _TOKEN.findall(text)
        likeness = {each: _likeness(old, unpaired[each]) for each in list(unpaired)[:_LOOK_AHEAD]}
        best = max(likeness, key=likeness.__getitem__, default=None)
        if best is not None and likeness[best] >= _LEAST_ALIKE:
            marks[key], marks[best] = _differences(old, unpaired[best])
            unpaired = {each: tokens for each, tokens in unpaired.items() if each > best}
    return marks


def _likeness(old: list[str], new: list[str]) -> float:
    ours = {token for token in old if not token.isspace()}
    theirs = {token for token in new if not token.isspace()}
    return 2 * len(ours & theirs) / max(len(ours) + len(theirs), 1)


def _differences(old: list[str], new: list[str]) -> tuple[list[range], list[range]]:
    start, same_at_end = shared_ends(old, new)
    old_rest = old[start : len(old) - same_at_end]
    new_rest = new[start : len(new) - same_at_end]
    if max(len(old_rest), len(new_rest)) > _MOST_COMPARED:
        return _characters(old, start, [(0, len(old_rest))]), _characters(new, start, [(0, len(new_rest))])
    steps = [step for step in SequenceMatcher(None, old_rest, new_rest).get_opcodes() if step[0] != "equal"]
    in_old = [(first, end) for _, first, end, _, _ in steps]
    in_new = [(first, end) for _, _, _, first, end in steps]
    return _characters(old, start, in_old), _characters(new, start, in_new)


def _characters(tokens: list[str], skipped: int, stretches: list[tuple[int, int]]) -> list[range]:
    """Turn stretches of the tokens after `skipped` into characters. Two with only a space between become one."""
    offsets = [0, *accumulate(map(len, tokens))][skipped:]
    line = "".join(tokens)
    marks: list[range] = []
    for first, end in stretches:
        if marks and line[marks[-1].stop : offsets[first]].isspace() and first < end:
            marks[-1] = range(marks[-1].start, offsets[end])
        elif first < end:
            marks.append(range(offsets[first], offsets[end]))
    return marks
