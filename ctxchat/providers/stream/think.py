"""Splits off the reasoning that some models write into their text, between think tags."""

import re
from typing import Literal

_OPEN = "<think>"
_CLOSE = "</think>"
_AFTER_SENTENCE = re.compile(r"(?:^|\n|[.!?\u2026\u3002\uff01\uff1f][\"')*]* ?)\Z")
_AFTER_WORD = re.compile(r"[^\s\"'`(>]\Z")
_SENTENCE_GOES_ON = re.compile(r" +[a-z(]|[.,;:)'\"`](?:\W|\Z)")


class ThinkSplitter:
    """Only a tag that opens the reply counts: further on, the model is writing about the tag."""

    def __init__(self, opening_tag: str = _OPEN, closing_tag: str = _CLOSE, *, repeats: bool = False) -> None:
        """With `repeats`, each of several parts in a row is split off."""
        self._repeats = repeats
        self._open = opening_tag
        self._close = closing_tag
        self.has_split = False
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, piece: str, *, last: bool = False) -> tuple[str, str]:
        """Return the text and the reasoning that are certain by now. What may be half a tag is held back."""
        rest = self._held + piece
        self._held = ""
        reasoning = ""
        if self._state == "start":
            opening = rest.lstrip()
            if opening.startswith(self._open):
                self._state = "thinking"
                self.has_split = True
                rest = opening.removeprefix(self._open)
            elif self._open.startswith(opening) and not last:
                self._held = rest
                return "", ""
            else:
                self._state = "text"
        if self._state == "thinking":
            reasoning, closed, rest = rest.partition(self._close)
            if closed:
                self._state = "gap"
            elif not last:
                self._held = _half_a_tag(reasoning, self._close)
                reasoning = reasoning.removesuffix(self._held)
        if self._state == "gap":
            rest = rest.lstrip()
            if rest and self._repeats:
                self._state = "start"
                rest, more = self.feed(rest, last=last)
                reasoning += f"\n{more}" if more else ""
            elif rest:
                self._state = "text"
        return rest, reasoning


class TailSplitter:
    """The first line that begins with the mark is reasoning, and so is all that follows it."""

    def __init__(self, mark: str) -> None:
        self._mark = f"\n{mark}"
        self._has_split = False
        self._held = ""

    def feed(self, piece: str, *, last: bool = False) -> tuple[str, str]:
        """Return the text and the reasoning that are certain by now. What may be half a mark is held back."""
        if self._has_split:
            return "", piece
        text, mark, tail = (self._held + piece).partition(self._mark)
        if mark:
            self._has_split = True
            return text, mark.lstrip() + tail
        self._held = "" if last else _half_a_tag(text, self._mark)
        return text.removesuffix(self._held), ""


def _half_a_tag(text: str, tag: str) -> str:
    """Return the end of the text if the tag could begin with it, and else nothing."""
    _, bracket, after = text.rpartition(tag[0])
    return bracket + after if bracket and tag.startswith(bracket + after) else ""


def split_unopened(written: str) -> tuple[str, str]:
    """Return the text and the reasoning of a whole reply whose template opened the tag in the prompt."""
    for tag in re.finditer(_CLOSE, written):
        before = written[: tag.start()]
        after = written[tag.end() :]
        if _OPEN in before:
            break
        if _closes(before, after):
            return after.lstrip(), before.strip()
    return written, ""


def _closes(before: str, after: str) -> bool:
    """A real tag stands between sentences. One that is written about stands in a sentence, after a colon or in code."""
    line = before.rpartition("\n")[2]
    in_code = before.count("```") % 2 or before.count("~~~") % 2 or line.replace("```", "").count("`") % 2
    if in_code or before.rstrip().endswith(":") or _SENTENCE_GOES_ON.match(after):
        return False
    return bool(_AFTER_SENTENCE.search(line) or (_AFTER_WORD.search(line) and after.startswith("\n")))
