"""Text without layout, for what has not been laid out yet or cannot be."""

import logging

from ctxchat.core.text import printable
from ctxchat.tui.draw.line import Line, Span


def plain_lines(text: str, width: int) -> list[Line]:
    """Counts characters, not cells, so it is quick and nothing in the text can make it fail."""
    width = max(width, 1)
    return [
        Line((Span(line[at : at + width]),), joint="\n" * (at + width >= len(line)))
        for line in printable(text).split("\n")
        for at in range(0, len(line) or 1, width)
    ]


def undrawable(text: str, width: int) -> list[Line]:
    """Called while handling a fault in drawing, which must not end the program."""
    logging.getLogger(__name__).exception("A fault in drawing")
    text = text or "This cannot be drawn. The details are in ctxchat.log."
    return plain_lines(text.expandtabs(4), width if text.isascii() else width // 2)
