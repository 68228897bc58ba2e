"""Lists the saved sessions, to be searched, previewed, opened, renamed or deleted."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.timer import Timer

from ctxchat.api.client import Client
from ctxchat.core.entry import Assistant, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event, QueueChanged
from ctxchat.core.handles import handle
from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, plural, short_path
from ctxchat.tui.draw.block import Block, DrawnBlock
from ctxchat.tui.draw.line import BLANK, Line, Span, say, spread
from ctxchat.tui.draw.markdown import markdown_lines
from ctxchat.tui.screens.pickers import Picker
from ctxchat.tui.widgets.sheet import Chosen, Sheet
from ctxchat.tui.widgets.text_box import Field

_SEARCH_AFTER = 0.15  # seconds
_PREVIEWED = 8  # messages
_LINES_EACH = 7  # of a message in the preview
_LONGEST_TITLE = 200  # characters
_MINUTE = 60
_HOUR = 60 * _MINUTE
_DAY = 24 * _HOUR


class SessionPicker(Picker):
    AUTO_FOCUS = "Field"

    def __init__(self, client: Client, act: Callable[[str], None], only_here: bool = False) -> None:
        super().__init__("Sessions", "Search titles, messages and pins")
        self._only_here = only_here
        self._client = client
        self._act = act
        self._infos: dict[str, SessionInfo] = {}
        self._title = Field("The new title", self._press_in_title)
        self._title.display = False
        self._preview = Sheet(self._draw_preview, id="preview", paper="surface")
        self._messages: list[User | Assistant] = []
        self._renaming = ""  # the session whose title is being typed
        self._deleting = ""  # the session that the next key deletes, if that is y
        self._open_title = client.title
        self._timer: Timer | None = None

    def keys(self) -> Sequence[tuple[str, str]]:
        folders = ("Tab", "all" if self._only_here else "this folder")
        return (("Enter", "open"), folders, ("Ctrl+R", "rename"), ("Ctrl+X", "delete"), ("Esc", "close"))

    def body(self) -> ComposeResult:
        yield self._field
        yield self._title
        with Horizontal():
            yield self._menu
            yield self._preview

    def options(self, query: str) -> Sequence[Block]:
        here = self._client.launched_in
        found = self._client.sessions(query)
        self.retitle(f"Sessions in {short_path(here)}" if self._only_here else "Sessions")
        self._infos = {info.id: info for info in found if not self._only_here or info.workspace == here}
        return [DrawnBlock(partial(self._draw, info), 2, f"pick {info.id}") for info in self._infos.values()]

    def typed(self) -> None:
        """Search only after a pause, since a word that thousands of sessions hold takes a while to look up."""
        if self._timer is not None:
            self._timer.stop()
        self._timer = self.set_timer(_SEARCH_AFTER, self._search)

    def pointed(self, value: str) -> None:
        self._show_preview()

    def searched(self) -> None:
        self._show_preview()

    def picked(self, value: str) -> None:
        info = self._infos.get(value)
        self.answer(f"{value}:{handle(info.entry)}" if info and info.entry else value)

    def hear(self, event: Event) -> None:
        if isinstance(event, QueueChanged) and self._client.title != self._open_title:
            self._open_title = self._client.title
            self.call_later(self._list_again)

    @property
    def _pointed(self) -> SessionInfo | None:
        return self._infos.get(Chosen(self._menu.action).argument)

    def press(self, key: str) -> bool:
        doomed = self._deleting
        self._deleting = ""
        self.tell("")
        if key in ("ctrl+x", "ctrl+r"):
            self._search()
        if doomed:
            if key.lower() == "y":
                self._change(partial(self._client.delete, doomed), "Deleted.")
        elif key == "tab":
            self._only_here = not self._only_here
            self._query = None  # so that the same words are searched for again
            self._search()
            self.tell("")
        elif key == "ctrl+x" and (info := self._pointed):
            self._ask_to_delete(info)
        elif key == "ctrl+r" and (info := self._pointed):
            self._title.load_text(one_line(info.title, _LONGEST_TITLE))
            self._title.select_all()
            self._rename(info.id)
        else:
            return super().press(key)
        return True

    def _ask_to_delete(self, info: SessionInfo) -> None:
        if info.id == self._client.session_id:
            self.tell("This session is open. Leave it first, with /new or by opening another.", "error")
        else:
            self._deleting = info.id
            question = f"Delete “{one_line(info.title or 'Untitled', 40)}” and its files for good?"
            self.tell(f"{question} y deletes it; any other key keeps it.", "warning bold")

    def _rename(self, session: str) -> None:
        """Swap the search box for the title's, or back."""
        self._renaming = session
        self._title.display = bool(session)
        self._field.display = not session
        self.set_focus(self._title if session else self._field)
        self.tell("Enter takes the new title; Esc keeps the old one." if session else "")

    def _press_in_title(self, key: str) -> bool:
        if key in ("enter", "escape"):
            session = self._renaming
            title = one_line(self._title.text, _LONGEST_TITLE)
            self._rename("")
            if key == "enter" and title and session == self._client.session_id:
                self._act(f"/rename {title}")
            elif key == "enter" and title:
                self._change(partial(self._client.rename, session, title), "Renamed.")
        return key in ("enter", "escape", "up", "down", "pageup", "pagedown", "tab")

    def _change(self, work: Callable[[], object], done: str) -> None:
        try:
            work()
        except ChatError as error:
            self.tell(error.text, "error")
        else:
            self.tell(done)
            self._list_again()

    def _list_again(self) -> None:
        at = self._menu.blocks.index(self._menu.cursor) if self._menu.cursor else 0
        self._query = None
        self._search()
        self._menu.move_cursor(at)
        self._show_preview()

    def _show_preview(self) -> None:
        try:
            info = self._pointed
            self._messages = self._client.last_messages(info.id, _PREVIEWED) if info else []
        except ChatError:  # it was deleted from elsewhere, which opening it will say
            self._messages = []
        self._preview.redraw()

    def _draw_preview(self, width: int) -> list[Line]:
        """Draw as many of the session's latest messages as fit."""
        lines: list[Line] = []
        for message in reversed(self._messages):
            who = Span("you", "primary bold") if isinstance(message, User) else Span("assistant", "accent bold")
            start = message.text[: width * _LINES_EACH * 2]
            text = say(start, width) if isinstance(message, User) else markdown_lines(start, width)
            text = [line for line in text if line.spans]
            if len(text) > _LINES_EACH:
                text[_LINES_EACH - 1 :] = say("…", width, "muted")
            if lines and len(lines) + len(text) + 1 > self._preview.size.height:
                break
            lines[:0] = [Line((who,)), *text, BLANK]
        return lines

    def _draw(self, info: SessionInfo, width: int) -> list[Line]:
        title = [Span(info.title or "Untitled")]
        if info.fork_of:
            title = [Span("↳ fork ", "accent"), Span(info.title.removesuffix(" (fork)") or "Untitled")]
        age = Span("open now", "success") if info.id == self._client.session_id else Span(_age(info.updated), "muted")
        source = f"from {info.imported_from}" if info.imported_from else ""
        facts = " · ".join(filter(None, (plural(info.messages, "message"), info.workspace and source, info.model)))
        about = Span(one_line(info.excerpt, width) or facts, "muted", f"pick {info.id}")
        here = info.workspace == self._client.launched_in
        path = "this folder" if here else short_path(info.workspace)
        room = max(width // 2, 4)
        if source and not info.workspace:  # an import has no folder until it is opened
            path = one_line(source, room)
        shown_path = path if len(path) <= room else "…" + path[1 - room :]
        folder = Span(shown_path, "muted" if here else "accent")
        return [spread(title, [age], width), spread([about], [folder], width)]


def _age(moment: float) -> str:
    seconds = time.time() - moment
    if seconds >= 14 * _DAY:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    for unit, size in (("day", _DAY), ("hour", _HOUR), ("minute", _MINUTE)):
        if seconds >= size:
            return f"{plural(int(seconds // size), unit)} ago"
    return "just now"
