"""Plain text in place of what cannot be drawn."""

import logging

from ctxchat.core.text import printable
from ctxchat.tui.draw.line import Line, Span


def undrawable(text: str, width: int) -> list[Line]:
    """Called while handling a fault in drawing. It counts characters, not cells, so that no text can make it fail."""
    logging.getLogger(__name__).exception("A fault in drawing")
    text = printable(text).expandtabs(4) or "This cannot be drawn. The details are in ctxchat.log."
    width = max(width if text.isascii() else width // 2, 1)
    return [
        Line((Span(line[at : at + width]),), joint="\n" * (at + width >= len(line)))
        for line in text.split("\n")
        for at in range(0, len(line) or 1, width)
    ]
