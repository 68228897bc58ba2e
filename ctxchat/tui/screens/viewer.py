"""Shows a long text in a dialog, to be read or copied."""

from textual.app import ComposeResult

from ctxchat.api.client import Client
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut
from ctxchat.core.error import ChatError
from ctxchat.core.handles import handle, parse_handle, parse_range
from ctxchat.tui.draw.block import markdown_blocks, text_blocks
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.widgets.pager import Pager


class Viewer(Dialog[None]):
    KEYS = (("↑↓ PgUp PgDn", "scroll"), ("c", "copy all"), ("Esc", "close"))

    def __init__(self, heading: str, text: str, note: str = "", *, markdown: bool = False) -> None:
        super().__init__(heading, note)
        self._text = text
        self._pager = Pager(markdown_blocks(text) if markdown else text_blocks(text))

    def body(self) -> ComposeResult:
        yield self._pager

    def press(self, key: str) -> bool:
        if key == "c":
            self.app.copy_to_clipboard(self._text)
        return self._pager.scroll_by_key(key) or super().press(key)


def stored_viewer(client: Client, name: str) -> Viewer:
    """Return a viewer of what is stored under a handle: a cut's transcript, a message in full, or a sub-agent's run."""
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
    if parse_range(name):
        return Viewer(f"{name} · in full", text, markdown=True)
    if not entry_id:
        return Viewer(f"Sub-agent {name}", text, markdown=True)
    return Viewer(f"{handle(entry_id)} · in full", text)
