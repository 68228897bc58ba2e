"""Splits off the reasoning that some models write into their text, between think tags."""

from typing import Literal

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkSplitter:
    """Only a tag that opens the reply counts: further on, the model is writing about the tag."""

    def __init__(self) -> None:
        self._state: Literal["start", "thinking", "gap", "text"] = "start"
        self._held = ""

    def feed(self, piece: str, *, last: bool = False) -> tuple[str, str]:
        """The text and the reasoning that are certain by now. What may be half a tag is held back."""
        rest, self._held, reasoning = self._held + piece, "", ""
        if self._state == "start":
            opening = rest.lstrip()
            if opening.startswith(_OPEN):
                self._state, rest = "thinking", opening.removeprefix(_OPEN)
            elif _OPEN.startswith(opening) and not last:
                self._held = rest
                return "", ""
            else:
                self._state = "text"
        if self._state == "thinking":
            reasoning, closed, rest = rest.partition(_CLOSE)
            if closed:
                self._state = "gap"
            elif not last and (at := reasoning.rfind("<")) >= 0 and _CLOSE.startswith(reasoning[at:]):
                reasoning, self._held = reasoning[:at], reasoning[at:]
        if self._state == "gap" and (rest := rest.lstrip()):
            self._state = "text"
        return rest, reasoning
