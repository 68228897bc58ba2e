"""Paints lines. Whatever text the screen shows outside an input passes through `paint`, and never through markup."""

from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest
from typing import cast

from rich.cells import cell_len
from rich.segment import Segment
from textual import events
from textual.geometry import Region, Size
from textual.message import Message
from textual.selection import Selection
from textual.strip import Strip
from textual.widget import Widget

from ctxchat.core.text import printable
from ctxchat.tui.draw.line import Line, Span
from ctxchat.tui.draw.plain import undrawable
from ctxchat.tui.theme import Palette

NARROWEST = 10  # columns. In fewer, the lines are cropped


class Chosen(Message):
    """The user chose a span's action: a verb, and perhaps an argument after a space."""

    def __init__(self, action: str) -> None:
        super().__init__()
        self.verb, _, self.argument = action.partition(" ")


def palette_of(widget: Widget) -> Palette:
    return cast(Palette, widget.app.current_theme)


def paint(line: Line, width: int, palette: Palette, paper: str = "background", over: str = "") -> Strip:
    segments = [
        Segment(printable(text), palette.style(f"on-{paper} {fill} {role} {over}"))
        for spans, fill in ((line.lead, ""), (line.spans, line.fill))
        for text, role, _ in spans
        if text
    ]
    return Strip(segments).adjust_cell_length(width, palette.style(f"on-{paper} {line.fill}"))


def action_at(spans: Iterable[Span], x: int) -> str:
    for span in spans:
        x -= cell_len(span.text)
        if x < 0:
            return span.action
    return ""


class Sheet(Widget):
    """Shows a few lines that a function draws for the width at hand, and paints again only those that changed."""

    ALLOW_SELECT = False
    DEFAULT_CSS = "Sheet { height: auto; }"

    def __init__(
        self, draw: Callable[[int], Sequence[Line]], *, id: str | None = None, paper: str = "background"
    ) -> None:
        super().__init__(id=id)
        self._draw = draw
        self._paper = paper
        self._lines: Sequence[Line] = ()

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self.refresh())

    def on_resize(self) -> None:
        self.redraw()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._lines = self._drawn(width)
        return len(self._lines)

    def _drawn(self, width: int) -> Sequence[Line]:
        try:
            return self._draw(max(width, NARROWEST))
        except Exception:
            return undrawable("", width)

    def redraw(self) -> None:
        if not self.display:
            return
        # Without lines it has no size, and any width will show whether it now needs one.
        new = self._drawn(self.size.width or self.app.size.width)
        old = self._lines
        self._lines = new
        if len(old) != len(new) and self.styles.is_auto_height:
            self.refresh(layout=True)
        elif changed := [y for y, (was, now) in enumerate(zip_longest(old, new)) if was != now]:
            self.refresh(*(Region(0, y, self.size.width, 1) for y in changed))

    def render_line(self, y: int) -> Strip:
        return paint(self._lines[y] if y < len(self._lines) else Line(), self.size.width, palette_of(self), self._paper)

    def get_selection(self, selection: Selection) -> None:
        """Give no text. Selecting all of a screen reaches even a widget that allows no selection."""

    def on_click(self, event: events.Click) -> None:
        at = event.get_content_offset(self)
        if at is not None and at.y < len(self._lines):
            line = self._lines[at.y]
            if action := action_at(line.lead + line.spans, at.x):
                self.post_message(Chosen(action))
