"""The next request, item by item, with keys that change it."""

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal

from ctxchat.api.client import Client
from ctxchat.api.wording import worded
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, handle
from ctxchat.core.event import Event, Failed, Logged, Notice, QueueChanged, Ready
from ctxchat.core.gauge import RequestItem
from ctxchat.core.report import Report
from ctxchat.core.text import one_line, plural
from ctxchat.tui.draw.block import DrawnBlock
from ctxchat.tui.draw.line import Line, Span, spread
from ctxchat.tui.screens.dialog import Dialog, Viewer, stored_viewer
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.panel import Panel
from ctxchat.tui.widgets.sheet import Chosen

_COMMANDS = {"p": "/pin", "f": "/offload", "c": "/clear-tools", "r": "/restore"}


class Inspector(Dialog[None]):
    KEYS = (
        ("Enter", "read"),
        ("o", "original"),
        ("s", "sort"),
        ("p", "pin"),
        ("f", "offload"),
        ("c", "clear"),
        ("r", "restore"),
        ("Esc", "close"),
    )

    def __init__(self, client: Client, act: Callable[[str], None]) -> None:
        super().__init__("The next request")
        self._client, self._inbox, self._act = client, client.inbox, act
        self._items: list[RequestItem] = []
        self._by_size = self._stale = False
        self._menu = Menu()
        self._panel = Panel(client)

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self._menu
            yield self._panel

    def on_mount(self) -> None:
        self._read()

    def hear(self, event: Event) -> None:
        match event:
            case Report():
                self.hear(Notice(worded(event)))
            case Notice(text):
                self.tell(text)
            case Failed(_, text):
                self.tell(text, "error")
            case Logged(entry) if isinstance(entry, Cut):
                self.tell(cut_line(entry))
        if isinstance(event, Logged | Ready | QueueChanged) and not self._stale:
            self._stale = True
            self.call_later(self._read)

    @property
    def _pointed(self) -> RequestItem | None:
        return self._items[int(Chosen(self._menu.action).argument)] if self._menu.action else None

    def _read(self, *, from_top: bool = False) -> None:
        """The cursor stays with its item, wherever that has moved."""
        self._stale = False
        if not self.app.is_running:
            return
        was = None if from_top else self._pointed
        self._panel.gauge = self._client.gauge()
        self._panel.read_cuts()
        self._panel.redraw()
        self._items = self._client.inspect()
        if self._by_size:
            self._items.sort(key=lambda item: -item.tokens)
        self.retitle(f"The next request, {'largest first' if self._by_size else 'in order'}")
        blocks = [DrawnBlock(partial(self._draw, item), action=f"item {at}") for at, item in enumerate(self._items)]
        if was is None:
            self._menu.show(blocks)
        else:
            same = (at for at, item in enumerate(self._items) if (item.entry or item.label) == (was.entry or was.label))
            self._menu.renew(blocks, next(same, 0))

    def press(self, key: str) -> bool:
        item = self._pointed
        if key == "s":
            self._by_size = not self._by_size
            self._read(from_top=True)
        elif key == "o" and item:
            self._open(item, original=True)
        elif key in _COMMANDS and item:
            self._change(item, _COMMANDS[key])
        else:
            return self._menu.press(key) or super().press(key)
        return True

    def _change(self, item: RequestItem, command: str) -> None:
        if item.entry is None:
            self.tell("That is not a message. /system, /tools, /unpin, /undo and /memory change the rest.", "error")
            return
        if command == "/restore" and isinstance(self._client.history.entry(item.entry), Cut):
            command = "/undo"
        self.tell(f"{command} {handle(item.entry)} waits for what is running." if self._inbox.busy else "")
        self._act(f"{command} {handle(item.entry)}")

    def on_chosen(self, message: Chosen) -> None:
        if message.verb in ("item", "context"):
            message.stop()
        if message.verb == "item" and int(message.argument) < len(self._items):
            self._open(self._items[int(message.argument)])

    def _open(self, item: RequestItem, *, original: bool = False) -> None:
        if original and item.entry is not None:
            self.app.push_screen(stored_viewer(self._client, handle(item.entry)))
        else:
            self.app.push_screen(Viewer(one_line(item.label, 100), item.text, plural(item.tokens, "token")))

    def _draw(self, item: RequestItem, width: int) -> list[Line]:
        name = "" if item.entry is None else handle(item.entry) + " "
        status = "live" if item.entry is None else self._client.history.status(item.entry)
        left = [Span("■ ", f"part-{item.part}"), Span(name, "muted"), Span(one_line(item.label, width))]
        right = [Span("" if status == "live" else f" {status}", "warning"), Span(f" {item.tokens:,}")]
        return [spread([*left, Span("  " + one_line(item.text, width), "muted")], right, width)]
