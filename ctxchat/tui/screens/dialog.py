"""The frame that every dialog shares, and the viewer of long texts."""

from collections.abc import Sequence
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from ctxchat.api.client import Client
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, handle, parse_handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event
from ctxchat.tui.draw.bars import hints
from ctxchat.tui.draw.block import markdown_blocks, text_blocks
from ctxchat.tui.draw.line import BLANK, Line, Span, say, wrap
from ctxchat.tui.widgets.pager import Pager
from ctxchat.tui.widgets.sheet import Sheet

Answer = TypeVar("Answer")


class Dialog(ModalScreen[Answer | None], Generic[Answer]):
    KEYS: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def __init__(self, heading: str, note: str = "") -> None:
        super().__init__()
        self._heading = heading
        self._note = note
        self._told = Span("")
        self._head = Sheet(self._draw_heading, id="heading")
        self._foot = Sheet(self._draw_foot, id="keys")

    def compose(self) -> ComposeResult:
        with Vertical(id="frame"):
            yield self._head
            yield from self.body()
            yield self._foot

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def _draw_heading(self, width: int) -> list[Line]:
        heading = say(self._heading, width, "bold")[:2]
        return [*heading, *(say(self._note, width, "muted")[:4] if self._note else ())]

    def _draw_foot(self, width: int) -> list[Line]:
        told = wrap([self._told], width)[:3] if self._told.text else [BLANK]
        return [*told, *hints(self.keys(), width)]

    def keys(self) -> Sequence[tuple[str, ...]]:
        return self.KEYS

    def retitle(self, heading: str) -> None:
        self._heading = heading
        if self._head.is_mounted:
            self._head.redraw()

    def tell(self, text: str, role: str = "success") -> None:
        """Say above the keys what came of one."""
        self._told = Span(text, role)
        if self._foot.is_mounted:
            self._foot.redraw()

    def hear(self, event: Event) -> None:
        """The engine's events, for a dialog that follows them."""

    def answer(self, value: Answer | None) -> None:
        """Keys that were already on their way must not close the screen beneath."""
        if self.app.screen_stack[-1:] == [self]:
            self.dismiss(value)

    def press(self, key: str) -> bool:
        """Whether the dialog has dealt with the key."""
        if key == "escape":
            self.answer(None)
        return key == "escape"

    def on_key(self, event: events.Key) -> None:
        if self.press(event.key):
            event.stop()


class Viewer(Dialog[None]):
    KEYS = (("↑↓ PgUp PgDn", "scroll"), ("c", "copy all"), ("Esc", "close"))

    def __init__(
        self, heading: str, text: str, note: str = "", *, markdown: bool = False, language: str = "text"
    ) -> None:
        super().__init__(heading, note)
        self._text = text
        self._pager = Pager(markdown_blocks(text) if markdown else text_blocks(text, language))

    def body(self) -> ComposeResult:
        yield self._pager

    def press(self, key: str) -> bool:
        if key == "c":
            self.app.copy_to_clipboard(self._text)
        return self._pager.scroll_by_key(key) or super().press(key)


def stored_viewer(client: Client, name: str) -> Viewer:
    """A cut's transcript, or a message in full."""
    entry_id = parse_handle(name) or 0
    try:
        text = client.history.read_stored(name)
        cut = client.history.entry(entry_id)
        if isinstance(cut, Cut):
            return Viewer(
                f"{handle(entry_id)} · {cut_line(cut)}",
                text,
                str(client.history.transcript_path(entry_id)),
                markdown=True,
            )
    except ChatError as error:
        return Viewer(f"{name} cannot be opened", error.text)
    if ":" in name:
        return Viewer(f"{name} · from another session", text)
    if not entry_id:
        return Viewer(f"Sub-agent {name}", text, markdown=True)
    return Viewer(f"{handle(entry_id)} · in full", text)
