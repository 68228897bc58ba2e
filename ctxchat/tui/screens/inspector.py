"""The next request, item by item."""

from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from ctxchat.agent.chat import Chat
from ctxchat.core import gauge
from ctxchat.core.entry import handle
from ctxchat.core.text import one_line, plural
from ctxchat.tui.draw.block import Drawn
from ctxchat.tui.draw.line import Line, Span, spread
from ctxchat.tui.screens.dialog import Dialog, Viewer, stored_viewer
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.panel import Panel
from ctxchat.tui.widgets.sheet import Chosen


class Inspector(Dialog[None]):
    KEYS = (("↑↓", "choose"), ("Enter", "as the model gets it"), ("o", "the original"), ("Esc", "close"))

    def __init__(self, chat: Chat) -> None:
        super().__init__("The next request")
        self._chat = chat
        current = chat.gauge()
        self._items = chat.inspect() if current else []
        self._menu = Menu([Drawn(partial(_item, item), action=f"item {at}") for at, item in enumerate(self._items)])
        self._panel = Panel(chat, current)

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self._menu
            yield self._panel

    def press(self, key: str) -> bool:
        if key == "o" and self._menu.action:
            self._open(int(Chosen(self._menu.action).argument), original=True)
        return self._menu.press(key) or super().press(key)

    def on_chosen(self, message: Chosen) -> None:
        if message.verb in ("item", "context"):
            message.stop()
        if message.verb == "item":
            self._open(int(message.argument))

    def _open(self, number: int, *, original: bool = False) -> None:
        item = self._items[number]
        if original and item.entry is not None:
            self.app.push_screen(stored_viewer(self._chat, handle(item.entry)))
        else:
            self.app.push_screen(Viewer(one_line(item.label, 100), item.text, plural(item.tokens, "token")))


def _item(item: gauge.Line, width: int) -> list[Line]:
    name = "" if item.entry is None else handle(item.entry) + " "
    left = [Span("■ ", f"part-{item.part}"), Span(name, "muted"), Span(one_line(item.label, width))]
    return [spread([*left, Span("  " + one_line(item.text, width), "muted")], [Span(f" {item.tokens:,}")], width)]
