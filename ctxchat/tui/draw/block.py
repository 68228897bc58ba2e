"""Stretches of lines that are laid out only when they come into view."""

from collections.abc import Callable, Sequence
from functools import partial

from ctxchat.core.text import printable
from ctxchat.tui.draw.code import highlight
from ctxchat.tui.draw.flow import PIECE, Piece, lay_out, split
from ctxchat.tui.draw.line import Line, wrap
from ctxchat.tui.draw.plain import undrawable


class Block:
    """Subclasses draw. Until then `height` is a guess, which only the scroll bar relies on."""

    faded = False
    spaced = False  # has a blank line above it
    messages: tuple[int, ...] = ()  # that it stands for. One without any cannot be selected

    def __init__(self, height: int = 1) -> None:
        self.height = height
        self._lines: Sequence[Line] = ()
        self._width: int | None = None

    @property
    def actions(self) -> tuple[str, ...]:
        """What the keyboard can do here."""
        return ()

    @property
    def on_title(self) -> str:
        """What a click anywhere on the first line does."""
        return "".join(self.actions[:1])

    @property
    def text(self) -> str:
        """What is shown if drawing fails."""
        return ""

    def draw(self, width: int) -> Sequence[Line]:
        raise NotImplementedError

    def finish(self, first: int, last: int, *, upwards: bool = False) -> int | None:
        """Lay out one stretch among these lines that has been put off. Says where it begins, if there was one."""
        return None

    def lines(self, width: int) -> Sequence[Line]:
        if self._width != width:
            self._width = width
            try:
                self._lines = self.draw(width)
            except Exception:
                self._lines = undrawable(self.text, width)
        self.height = len(self._lines) + self.spaced
        return self._lines

    def redraw(self) -> None:
        self._width = None


class DrawnBlock(Block):
    """A block that a function draws."""

    def __init__(
        self, draw: Callable[[int], Sequence[Line]], height: int = 1, action: str = "", text: str = ""
    ) -> None:
        super().__init__(height)
        self._draw = draw
        self._action = action
        self._text = text

    @property
    def text(self) -> str:
        return self._text or self._action.partition(" ")[2]

    @property
    def actions(self) -> tuple[str, ...]:
        return (self._action,) if self._action else ()

    def draw(self, width: int) -> Sequence[Line]:
        return self._draw(width)


def markdown_blocks(text: str) -> list[Block]:
    groups: list[list[Piece]] = []
    for piece in split(text):
        if piece.kind == "run_on" and groups:
            groups[-1].append(piece)
        else:
            groups.append([piece])
    return [DrawnBlock(partial(_pieces, group), sum(_guess(piece.text) for piece in group)) for group in groups]


def text_blocks(text: str, language: str = "text") -> list[Block]:
    text = printable(text).removesuffix("\n")
    blocks: list[Block] = []
    start = 0
    while start <= len(text):
        newline = text.find("\n", start + 2 * PIECE, start + 8 * PIECE)
        end = min(start + 8 * PIECE, len(text)) if newline < 0 else newline
        joint = "" if newline < 0 else "\n"
        part = text[start:end]
        blocks.append(DrawnBlock(partial(_source, part, language, joint), _guess(part), text=part))
        start = end + (newline >= 0 or end == len(text))
    return blocks


def _guess(text: str) -> int:
    return text.count("\n") + len(text) // 160 + 1


def _pieces(pieces: list[Piece], width: int) -> list[Line]:
    lines: list[Line] = []
    for piece in pieces:
        lay_out(piece, width, lines)
    return lines


def _source(text: str, language: str, joint: str, width: int) -> list[Line]:
    *lines, last = wrap(highlight(text, language), width)
    return [*lines, last._replace(joint=joint)]
