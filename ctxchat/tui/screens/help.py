"""The keys, and the commands from the command table."""

from collections.abc import Sequence
from functools import partial

from textual.app import ComposeResult

from ctxchat.commands.table import COMMANDS
from ctxchat.tui.draw.block import Drawn
from ctxchat.tui.draw.line import BLANK, Line, Span, hang, say
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.widgets.pager import Pager

_KEYS = (
    ("Enter", "send, or queue while a reply streams"),
    ("Ctrl+J", "new line (Shift+Enter too, where the terminal reports it)"),
    ("Esc", "interrupt; when idle, dismiss the warning"),
    ("Ctrl+C", "copy the selection, else interrupt; twice to quit"),
    ("Ctrl+D", "quit, when the input is empty"),
    ("↑ ↓", "earlier inputs"),
    ("PgUp PgDn", "scroll the conversation"),
    ("Tab", "complete a command, else go to the rows: ↑ ↓ choose a row, ← → an action, Enter takes it"),
    ("F1 F2 F3 F4", "help, context, sessions, model"),
)
_COLUMN = 22


class Help(Dialog[None]):
    KEYS = (("↑↓ PgUp PgDn", "scroll"), ("Esc", "close"))

    def __init__(self) -> None:
        super().__init__("Help")
        commands = [(command.usage, command.help) for command in COMMANDS]
        self._pager = Pager([Drawn(partial(_section, "KEYS", _KEYS)), Drawn(partial(_section, "COMMANDS", commands))])

    def body(self) -> ComposeResult:
        yield self._pager

    def press(self, key: str) -> bool:
        return self._pager.scroll_by_key(key) or super().press(key)


def _section(heading: str, rows: Sequence[tuple[str, str]], width: int) -> list[Line]:
    lines = say(heading, width, "muted bold")
    for name, text in rows:
        if len(name) >= _COLUMN:
            lines += say(name, width, "primary")
            name = ""
        lines += hang(Span(name.ljust(_COLUMN), "primary"), say(text, width - _COLUMN), copied=True)
    return [*lines, BLANK]
