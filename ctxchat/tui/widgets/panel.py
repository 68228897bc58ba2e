"""Shows the context panel, whose sections fold and scroll by mouse or by keys."""

from typing import NamedTuple

from textual import events
from textual.message import Message

from ctxchat.api.client import Client
from ctxchat.core.entry import Cut
from ctxchat.core.gauge import Gauge
from ctxchat.tui.draw.line import Line, Span
from ctxchat.tui.draw.panel.events import MOST_EVENTS, CutEvent
from ctxchat.tui.draw.panel.layout import Arrangement, Shown, panel
from ctxchat.tui.draw.panel.map import MAP
from ctxchat.tui.draw.panel.room import FIXED_COSTS
from ctxchat.tui.draw.panel.section import FOLD
from ctxchat.tui.widgets.sheet import Chosen, Sheet

_HEADING = -1  # in place of the number of a section's line


class _Cursor(NamedTuple):
    title: str
    line: int = _HEADING


class Panel(Sheet, can_focus=True):
    FOCUS_ON_CLICK = False

    class Left(Message):
        """The user is done with the panel, and may have begun to type."""

        def __init__(self, typed: str = "") -> None:
            super().__init__()
            self.typed = typed

    class Entered(Message):
        """The user wants to go on at the place in the transcript that the map has led to."""

    class Moved(Message):
        """The cursor may have moved, and other keys may now apply."""

    def __init__(self, client: Client) -> None:
        super().__init__(self._draw_panel, paper="surface")
        self.gauge: Gauge | None = None
        self._client = client
        self._events: list[CutEvent] = []
        self._arranged = Arrangement()
        self._shown: list[Shown] = []
        self._cursor = _Cursor(MAP, 0)
        self._cells_back = 0  # from the map's end to the cursor
        self.read_cuts()

    def read_cuts(self) -> None:
        """Read the latest cuts, and scroll every section back, so that what is new is in view."""
        history = self._client.history
        self._events = [CutEvent(cut, history.status(cut.id) == "undone") for cut in history.cuts(MOST_EVENTS)]
        self._arranged.scrolled.clear()

    def add_cut(self, cut: Cut) -> None:
        """Show a cut that has just been made. Reading the earlier ones again would hold up a key, as they are long."""
        self._events = [*self._events, CutEvent(cut, undone=False)][-MOST_EVENTS:]
        self._arranged.scrolled.clear()

    @property
    def on_the_map(self) -> bool:
        return self._cursor == _Cursor(MAP, 0) and self._cursor in self._stops()

    def _draw_panel(self, width: int) -> list[Line]:
        lines, self._shown = panel(self.gauge, self._events, width, self.size.height, self._arranged)
        if self.has_focus and (shown := self._section(self._cursor.title)):
            if not shown.first <= self._cursor.line < shown.first + shown.rows or self._cursor not in self._stops():
                self._cursor = _Cursor(self._cursor.title)
            y = shown.y if self._cursor.line == _HEADING else shown.y + 1 + self._cursor.line - shown.first
            lines[y] = self._with_cursor(lines[y])
        return lines

    def _with_cursor(self, line: Line) -> Line:
        """The cursor is reversed, so that it shows without colour too."""
        if self.on_the_map:
            spans = list(line.spans)
            spans[self._cell(line)] = Span("▲", "primary reverse bold", spans[self._cell(line)].action)
            return Line(tuple(spans))
        return Line(tuple(span._replace(role="primary reverse") for span in line.lead + line.spans))

    def _cell(self, strip: Line) -> int:
        return max(len(strip.spans) - 1 - self._cells_back, 0)

    def _section(self, title: str) -> Shown | None:
        return next((shown for shown in self._shown if shown.section.title == title), None)

    def _stops(self) -> list[_Cursor]:
        """Return the headings, and those lines of the unfolded sections that do something."""
        stops = []
        for shown in self._shown:
            title = shown.section.title
            stops.append(_Cursor(title))
            if shown.rows:
                stops += [_Cursor(title, at) for at, line in enumerate(shown.section.lines) if _action_of(line)]
        return stops

    def on_focus(self) -> None:
        self._cursor = _Cursor(MAP, 0)
        self._cells_back = 0

    def on_key(self, event: events.Key) -> None:
        match event.key:
            case "up" | "down":
                self._move(1 if event.key == "down" else -1)
            case "pageup" | "pagedown":
                self._move(1 if event.key == "pagedown" else -1, headings_only=True)
            case "left" | "right" if self.on_the_map:
                self._go_along_the_map(self._cells_back + (1 if event.key == "left" else -1))
            case "home" | "end" if self.on_the_map:
                self._go_along_the_map(self.size.width if event.key == "home" else 0)
            case "enter" if self.on_the_map:
                self._take()
                self.post_message(self.Entered())
            case "enter":
                self._take()
            case "escape" | "tab" | "shift+tab":
                self.post_message(self.Left())
            case _ if event.is_printable:
                self.post_message(self.Left(event.character or ""))
            case _:
                return
        event.stop()
        self.redraw()
        self.post_message(self.Moved())

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self.post_message(self.Left(event.text))

    def _move(self, step: int, *, headings_only: bool = False) -> None:
        stops = self._stops()
        if self._cursor not in stops:
            self._cursor = stops[0] if stops else self._cursor
            return
        at = stops.index(self._cursor)
        ahead = stops[at + 1 :] if step > 0 else stops[:at][::-1]
        self._cursor = next((stop for stop in ahead if stop.line == _HEADING or not headings_only), self._cursor)
        shown = self._section(self._cursor.title)
        if shown and self._cursor.line != _HEADING:
            top = self._cursor.line - self._cursor.line % shown.section.step
            self._scroll(shown, min(max(shown.first, top + shown.section.step - shown.rows), top))

    def _go_along_the_map(self, cells_back: int) -> None:
        self._cells_back = min(max(cells_back, 0), self.size.width - 1)
        self._take()

    def _take(self) -> None:
        """Do what a click on the cursor would."""
        shown = self._section(self._cursor.title)
        if shown is None:
            return
        if self._cursor.line == _HEADING:
            self._fold(self._cursor.title)
        elif self.on_the_map:
            strip = shown.section.lines[0]
            self.post_message(Chosen(strip.spans[self._cell(strip)].action))
        else:
            self.post_message(Chosen(_action_of(shown.section.lines[self._cursor.line])))

    def on_chosen(self, message: Chosen) -> None:
        if message.verb == FOLD:
            message.stop()
            self._fold(message.argument)

    def _fold(self, title: str) -> None:
        arranged = self._arranged
        shown = self._section(title)
        is_open = title in arranged.unfolded if title == FIXED_COSTS else bool(shown and shown.rows)
        if title in arranged.unfolded:
            arranged.unfolded.remove(title)
        if is_open:
            arranged.folded.add(title)
        else:
            arranged.folded.discard(title)
            arranged.unfolded.append(title)
        self.redraw()

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._wheel(event.y, 1)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._wheel(event.y, -1)

    def _wheel(self, y: int, step: int) -> None:
        for shown in self._shown:
            if shown.y <= y <= shown.y + shown.rows:
                self._scroll(shown, shown.first + step * shown.section.step)
        self.redraw()

    def _scroll(self, shown: Shown, first: int) -> None:
        self._arranged.scrolled[shown.section.title] = max(first, 0)
        self.redraw()


def _action_of(line: Line) -> str:
    return next((span.action for span in line.spans if span.action), "")
