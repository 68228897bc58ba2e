"""Shows one view of the context at a time: its list, the item under the cursor, and the keys that change that."""

from collections.abc import Callable, Sequence
from typing import assert_never, get_args

from textual import events
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from ctxchat.api.client import Client
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, DropInserts
from ctxchat.core.event import Event, Failed, Logged, Notice, Opened, QueueChanged, Ready
from ctxchat.core.gauge import fullness
from ctxchat.core.handles import handle
from ctxchat.core.report import ContextViewName
from ctxchat.core.text import one_line, printable, short_count
from ctxchat.tui.draw.block import Block, DrawnBlock
from ctxchat.tui.draw.line import BLANK, Line, Span, say, spread
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.screens.inspector.cuts import cuts_listing
from ctxchat.tui.screens.inspector.item import Action, Item, Listing
from ctxchat.tui.screens.inspector.kept import kept_listing
from ctxchat.tui.screens.inspector.request import request_listing
from ctxchat.tui.screens.inspector.summary import summary_listing
from ctxchat.tui.screens.viewer import Viewer, stored_viewer
from ctxchat.tui.selection import SelectionOffer, offer_lines, offers
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.pager import Pager
from ctxchat.tui.widgets.sheet import Chosen, Sheet
from ctxchat.tui.widgets.text_box import DialogBox, TextBox

VIEWS: tuple[ContextViewName, ...] = get_args(ContextViewName)
_WIDE = 110  # columns, from which the item stands beside the list and not below it
_CUTS_AT_ONCE = 100
_EDITING_KEYS = (("Enter", "save"), ("Esc", "leave it as it was"), ("Ctrl+J", "new line"), ("Ctrl+G", "your editor"))
_BUSY = "A turn or a command is running. Try again when it has ended."
_GONE = "What you were editing is no longer in the context. Copy your text if you need it, and press Esc."


class Inspector(Dialog[None]):
    AUTO_FOCUS = ""

    def __init__(self, client: Client, act: Callable[[str], None], view: str = "request", item: str = "") -> None:
        """`act` runs a command. `item` is the key of the item to begin at."""
        super().__init__("")
        self._client = client
        self._act = act
        self._view: ContextViewName = next((each for each in VIEWS if each == view), "request")
        self._first_item = item
        self._listing = Listing("", [])
        self._items: dict[Block, Item] = {}
        self._size_line = ""
        self._by_size = False
        self._most_cuts = _CUTS_AT_ONCE
        self._read_is_due = False
        self._offers: list[SelectionOffer] = []
        self._warned: Action | None = None  # its key has been pressed once
        self._edited: Item | None = None
        self._saving = False  # the edit's command is running. If that fails, the text is still in the editor
        self._menu = Menu()
        self._detail = Pager()
        self._replaced = Pager()
        self._pane: Pager = self._menu  # the one that the arrow keys move in
        self._editor = DialogBox("", self._press_in_editor)
        self._bar = Sheet(self._draw_offers, id="offers")
        self._panes = Container(
            self._menu, Container(self._detail, self._editor, self._replaced, id="reading"), id="panes"
        )

    def body(self) -> ComposeResult:
        yield self._panes
        yield self._bar

    def on_mount(self) -> None:
        self._editor.display = False
        self._editor.add_class("active")
        self._replaced.border_title = "The messages that it replaced"
        self._panes.set_class(self.app.size.width >= _WIDE, "wide")
        self._open(self._view, self._first_item)

    def on_resize(self, event: events.Resize) -> None:
        self._panes.set_class(event.size.width >= _WIDE, "wide")

    def hear(self, event: Event) -> None:
        match event:
            case Notice(text):
                self.tell(text)
            case Failed(_, text):
                self._saving = False
                self.tell(text, "error")
            case Logged(entry) if isinstance(entry, Cut | DropInserts):
                self.tell(cut_line(entry))
        if isinstance(event, Logged | Opened | Ready | QueueChanged) and not self._read_is_due:
            self._read_is_due = True
            self.call_later(self._read_again)

    # Reading the views.

    def _list(self) -> Listing:
        match self._view:
            case "request":
                return request_listing(self._client, by_size=self._by_size)
            case "kept":
                return kept_listing(self._client)
            case "summary":
                return summary_listing(self._client)
            case "cuts":
                return cuts_listing(self._client, self._most_cuts)
            case _:
                assert_never(self._view)

    def _open(self, view: ContextViewName, key: str = "") -> None:
        """Show a view, with the cursor on the item with this key, or else on the first."""
        self._view = view
        self._panes.set_class(view == "summary", "summary")
        self._menu.show(self._read())
        self._menu.point_at(self._block_of(key) or self._menu.cursor)
        self._go_to_pane(self._menu)
        self._show_pointed()

    def _read_again(self) -> None:
        """The cursor stays with its item, wherever that has moved. If that has gone, it stays in its place."""
        self._read_is_due = False
        if not self.app.is_running:
            return
        if self._saving and not self._client.inbox.busy:
            self._stop_editing()
        was = self._pointed
        place = list(self._items).index(self._menu.cursor) if self._menu.cursor else 0
        picked = {block.messages for block in self._menu.picked}
        self._menu.blocks = self._read()
        self._menu.picked = {block for block in self._items if block.messages in picked}
        same = self._block_of(was.key) if was else None
        up_to_its_place = list(self._items)[: place + 1]
        self._menu.point_at(same or next(reversed(up_to_its_place), None))
        self._menu.lay_out()
        now = self._pointed
        unchanged = was is not None and now is not None and (was.key, was.text) == (now.key, now.text)
        self._show_pointed(from_the_top=not unchanged)
        if self._menu.picked:
            self.on_pager_picked()

    def _read(self) -> list[Block]:
        self._listing = self._list()
        self._items = {}
        blocks: list[Block] = []
        for row in self._listing.rows:
            if isinstance(row, Item):
                block = DrawnBlock(row.draw, action=f"item {len(blocks)}", text=row.title)
                block.messages = row.messages
                self._items[block] = row
                blocks.append(block)
            else:
                blocks.append(row)
        if gauge := self._client.gauge():
            size = f"{'~' if gauge.estimated else ''}{short_count(gauge.tokens)}"
            self._size_line = f"{size} of {short_count(gauge.window)} tokens, {fullness(gauge.tokens, gauge.window)}"
        self._head.redraw()
        return blocks

    def _block_of(self, key: str) -> Block | None:
        return next((block for block, item in self._items.items() if item.key == key), None)

    @property
    def _pointed(self) -> Item | None:
        return self._items.get(self._menu.cursor) if self._menu.cursor else None

    def _show_pointed(self, *, from_the_top: bool = True) -> None:
        item = self._pointed
        self._warned = None
        self.query_one("#reading").display = bool(item or self._edited)
        if from_the_top and not self._edited:
            self._detail.border_title = Content(one_line(item.title, 100) if item else "")
            self._detail.show(item.detail() if item else [])
            self._replaced.display = bool(item and item.replaced)
            self._replaced.show(item.replaced() if item and item.replaced else [])
        if not self._pane.display:
            self._go_to_pane(self._menu)
        if self._menu.picked:  # the offers are for those, wherever the cursor is
            self._foot.redraw()
        else:
            self.on_pager_picked()

    @property
    def _chosen(self) -> set[int]:
        """The selected messages, or else the one under the cursor."""
        return {each for block in self._menu.picked or [self._menu.cursor] if block for each in block.messages}

    def on_pager_picked(self) -> None:
        self._offers = offers(self._client, self._chosen, figures=bool(self._menu.picked))
        self._bar.redraw()
        self._foot.redraw()

    # Drawing.

    def _draw_heading(self, width: int) -> list[Line]:
        tabs = []
        for number, view in enumerate(VIEWS, 1):
            role = "primary on-background reverse bold" if view == self._view else "muted"
            tabs += [Span(f" {number} {view.capitalize()} ", role, f"context {view}"), Span(" ")]
        return [spread(tabs, [Span(self._size_line)], width), *say(self._listing.about, width, "muted")[:2]]

    def _draw_offers(self, width: int) -> list[Line]:
        if self._view != "request":
            return []
        about = f"{len(self._menu.picked):,} selected" if self._menu.picked else "this one"
        return offer_lines(about, self._offers, width) if self._offers else [BLANK]

    def keys(self) -> Sequence[tuple[str, ...]]:
        if self._edited:
            return _EDITING_KEYS
        keys: list[tuple[str, ...]] = [("Esc", "close", "key escape"), ("Tab", "view", "key tab")]
        if item := self._pointed:
            if item.edit:
                keys.append(("e", "edit", "key e"))
            keys += [(action.key, action.label, f"key {action.key}") for action in item.actions]
            keys.append(("Enter", "as sent" if self._view == "request" else "read", "key enter"))
            if item.original:
                keys.append(("o", "original", "key o"))
        if self._view == "request":
            keys += [("s", "sort", "key s"), ("Space", "select", "key space")]
        if item:
            keys.append(("← →", "pane"))
        return keys

    # Keys and clicks.

    def press(self, key: str) -> bool:
        if self._edited:
            return False
        item = self._pointed
        if key in ("tab", "shift+tab"):
            step = 1 if key == "tab" else -1
            self._switch(VIEWS[(VIEWS.index(self._view) + step) % len(VIEWS)])
        elif key in ("1", "2", "3", "4"):
            self._switch(VIEWS[int(key) - 1])
        elif key in ("left", "right"):
            self._step_to_pane(1 if key == "right" else -1)
        elif key == "s" and self._view == "request":
            self._by_size = not self._by_size
            self._open("request")
        elif key == "escape" and self._menu.picked:
            self._menu.pick(self._menu.picked, on=False)
        elif not (item and self._press_on_item(item, key)):
            return self._move(key) or super().press(key)
        return True

    def _press_on_item(self, item: Item, key: str) -> bool:
        if offer := next((each for each in self._offers if each.key == key), None):
            self._run(*offer.commands)
            if key == "k":
                self.answer(None)
        elif key in ("f", "c") and self._chosen:
            command = "/offload" if key == "f" else "/clear-tools"
            self._run(f"{command} {' '.join(map(handle, sorted(self._chosen)))}")
        elif action := next((each for each in item.actions if each.key == key), None):
            self._take(action)
        elif key == "e" and item.edit:
            self._edit(item)
        elif key == "o" and item.original:
            self.app.push_screen(stored_viewer(self._client, item.original))
        elif key == "enter":
            self.app.push_screen(Viewer(one_line(item.title, 100), item.text))
        else:
            return False
        return True

    def _move(self, key: str) -> bool:
        if self._pane is not self._menu:
            return self._pane.scroll_by_key(key)
        if not (self._menu.pick_by_key(key) or self._menu.press(key)):
            return False
        if key == "home":
            self._menu.scroll_by_key(key)  # a heading may stand above the first item
        self._moved()
        return True

    def _moved(self) -> None:
        self._show_pointed()
        if self._listing.has_more and self._menu.cursor is self._menu.blocks[-1]:
            self._most_cuts *= 2
            self._read_again()

    def _switch(self, view: ContextViewName) -> None:
        self.tell("")
        self._open(view)

    def _step_to_pane(self, step: int) -> None:
        panes = [pane for pane in (self._menu, self._detail, self._replaced) if pane.display]
        place = panes.index(self._pane) + step
        if self._pointed and 0 <= place < len(panes):
            self._go_to_pane(panes[place])

    def _go_to_pane(self, pane: Pager) -> None:
        self._pane.remove_class("active")
        self._pane = pane
        pane.add_class("active")

    def on_chosen(self, message: Chosen) -> None:
        """A click on a row points at it, and a second click reads it."""
        if message.verb not in ("item", "context", "key"):
            return
        message.stop()
        if self._edited:
            return
        if message.verb == "key":
            self.press(message.argument)
        elif message.verb == "context":
            self._switch(next(view for view in VIEWS if view == message.argument))
        elif self._menu.action == f"item {message.argument}":
            self.press("enter")
        else:
            self._menu.point_at_action(f"item {message.argument}")
            self._go_to_pane(self._menu)
            self._moved()

    # Changing things.

    def _take(self, action: Action) -> None:
        if action.by_number and self._client.inbox.busy:
            self.tell(_BUSY, "warning")
        elif action.warning and action != self._warned:
            self._warned = action
            self.tell(f"{action.warning} Press {action.key} again to go ahead.", "warning")
        else:
            self._run(action.command)

    def _run(self, *commands: str) -> None:
        self.tell(f"{one_line(commands[0], 40)} waits for what is running." if self._client.inbox.busy else "")
        self._menu.pick(self._menu.picked, on=False)
        for command in commands:
            self._act(command)

    def _edit(self, item: Item) -> None:
        self._go_to_pane(self._menu)
        self._menu.remove_class("active")
        self._edited = item
        self._detail.display = False
        self._editor.display = True
        self._editor.border_title = Content(one_line(item.title, 100))
        self._editor.load_text(printable(item.text))
        self._editor.move_cursor(self._editor.document.end)
        self.set_focus(self._editor)
        self.tell("")

    def _press_in_editor(self, key: str) -> bool:
        if key == "enter" and self._edited:
            self._save(self._edited)
        elif key == "escape":
            self._stop_editing()
            self.tell("")
            self._show_pointed()
        return key in ("enter", "escape")

    def _save(self, edited: Item) -> None:
        """The item is looked up again, since a turn may have changed its number while the user was typing."""
        text = self._editor.text.strip()
        block = self._block_of(edited.key)
        if text == printable(edited.text).strip():
            self._press_in_editor("escape")
        elif not text:
            self.tell("The text is empty. Esc leaves it as it was.", "warning")
        elif self._client.inbox.busy:
            self.tell(_BUSY, "warning")
        elif block is None:
            self.tell(_GONE, "error")
        else:
            self._saving = True
            self._run(f"{self._items[block].edit} {text}")

    def _stop_editing(self) -> None:
        self._edited = None
        self._saving = False
        self._editor.display = False
        self._detail.display = True
        self.set_focus(None)
        self._go_to_pane(self._menu)

    def on_text_box_fault(self, message: TextBox.Fault) -> None:
        self.tell(message.text, "error")
