"""A dialog that lists things, and takes a key for the one under the cursor."""

from textual.app import ComposeResult

from ctxchat.tui.draw.block import Block, DrawnBlock
from ctxchat.tui.draw.line import say
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.sheet import Chosen


class Listing(Dialog[str]):
    """Its answer is a slash command to run, or the handle of a message to go to."""

    def __init__(self, heading: str, note: str, blocks: list[Block], empty: str) -> None:
        super().__init__(heading, note)
        self._menu = Menu(blocks or [DrawnBlock(lambda width: say(empty, width, "muted"))])

    def body(self) -> ComposeResult:
        yield self._menu

    def take(self, key: str, number: int) -> None:
        raise NotImplementedError

    def press(self, key: str) -> bool:
        if len(key) == 1 and self._menu.action:
            self.take(key, int(Chosen(self._menu.action).argument))
        return self._menu.press(key) or super().press(key)

    def on_chosen(self, message: Chosen) -> None:
        message.stop()
        self.take("enter", int(message.argument))
