"""Defines what all rows of the transcript share: a status, a fold, links, and excerpts of what find is looking for."""

import re
from collections.abc import Sequence
from itertools import islice

from ctxchat.core.entry import Status
from ctxchat.core.handles import handle
from ctxchat.core.text import plural
from ctxchat.tui.draw.block import Block
from ctxchat.tui.draw.line import Line, Span, clip

FOLD = "fold"
SELECT = "select"
RAIL = Span("│ ", "border")
_MOST_EXCERPTS = 50
_LONGEST_LINE = 150  # characters that count as one line, so that a text without newlines is cut short too


class Row(Block):
    entry_id = 0  # the entry whose status it shows, if there is one
    status: Status = "live"
    _status_word = ""
    unfolded = False
    lit = False  # under the cursor or the mouse, which is when a message shows its actions
    sought = ""  # what find has come here for

    def light(self, lit: bool) -> None:
        if lit != self.lit:
            self.lit = lit
            self.redraw()

    def seek(self, text: str) -> None:
        self.sought = text
        self.redraw()

    def _links(self, actions: Sequence[str]) -> list[Span]:
        """Return a link for each action while the row is lit, named by the action's verb."""
        spans: list[Span] = []
        if self.lit:
            for action in actions:
                spans += [Span("  ", "pad"), Span(verb_of(action), "pad primary underline", action)]
        return spans

    def _excerpts(self, hidden: str, width: int) -> list[Line]:
        """Draw the places where the sought text occurs in `hidden`, which is what the row leaves out."""
        if not self.sought:
            return []
        lines = []
        reached = 0
        for found in islice(re.finditer(re.escape(self.sought), hidden, re.IGNORECASE), _MOST_EXCERPTS):
            if found.end() > reached:
                start = max(hidden.rfind("\n", 0, found.start()) + 1, found.start() - width // 5)
                text = hidden[start : found.end()] + hidden[found.end() : start + width - 4].partition("\n")[0]
                lines.append(Line(clip([Span("… ", "muted"), Span(text)], width)))
                reached = start + len(text)
        return lines

    def set_status(self, status: Status, word: str) -> None:
        if (status, word) != (self.status, self._status_word):
            self.status = status
            self._status_word = word
            self.faded = status in ("compacted", "cleared", "dropped", "undone")
            self.redraw()

    def fold(self) -> None:
        self.unfolded = not self.unfolded
        self.redraw()

    @property
    def _arrow(self) -> str:
        return "▾ " if self.unfolded else "▸ "

    @property
    def _handle(self) -> Span:
        return Span(f" {handle(self.entry_id)}" if self.entry_id else "", "pad muted")

    @property
    def _status(self) -> tuple[Span, ...]:
        if self.status == "live":
            return ()
        return (Span(f" · {self._status_word}", "muted" if self.faded else "warning"),)


def verb_of(action: str) -> str:
    return action.split()[0]


def start_of(text: str, lines: int) -> tuple[str, str]:
    """Return the text's first lines, and a note on how much is left, which is empty if nothing is."""
    shown = "\n".join(text[: lines * _LONGEST_LINE].split("\n")[:lines])
    rest = text[len(shown) :].rstrip()
    if not rest:
        return shown, ""
    more = rest.count("\n")
    return shown, f"… {plural(more, 'more line') if more > 1 else plural(len(rest), 'more character')}"
