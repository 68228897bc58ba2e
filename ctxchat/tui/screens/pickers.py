"""Dialogs that choose a session, a model or a theme from a list narrowed by typing."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.widgets import TextArea

from ctxchat.agent.chat import Chat
from ctxchat.core.error import ChatError
from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, plural
from ctxchat.tui.draw.block import Block, Drawn
from ctxchat.tui.draw.line import Line, Span, say, spread
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.theme import load_theme, theme_names
from ctxchat.tui.widgets.editor import Field
from ctxchat.tui.widgets.menu import Menu
from ctxchat.tui.widgets.sheet import Chosen


class Picker(Dialog[str]):
    KEYS = (("↑↓", "choose"), ("Enter", "take"), ("Esc", "close"))

    def __init__(self, heading: str, placeholder: str) -> None:
        super().__init__(heading)
        self._field = Field(placeholder, self.press)
        self._menu = Menu()
        self._query: str | None = None

    def options(self, query: str) -> Sequence[Block]:
        """Each with the action "pick VALUE"."""
        raise NotImplementedError

    def pointed(self, value: str) -> None:
        """The cursor has come to this option."""

    def body(self) -> ComposeResult:
        yield self._field
        yield self._menu

    def on_mount(self) -> None:
        self._search()

    def on_text_area_changed(self, message: TextArea.Changed) -> None:
        message.stop()
        self._search()

    def _search(self) -> None:
        query = " ".join(self._field.text.split())
        if query == self._query:
            return
        self._query = query
        try:
            options = self.options(query) or [_remark("Nothing matches." if query else "There are none yet.")]
        except ChatError as error:
            options = [_remark(error.text)]
        self._menu.show(options)
        if query:
            self.pointed(Chosen(self._menu.action).argument)

    def press(self, key: str) -> bool:
        self._search()
        if key in ("home", "end") or not self._menu.press(key):
            return super().press(key)
        self.pointed(Chosen(self._menu.action).argument)
        return True

    def on_chosen(self, message: Chosen) -> None:
        message.stop()
        self.answer(message.argument)


class SessionPicker(Picker):
    def __init__(self, chat: Chat) -> None:
        super().__init__("Sessions", "Search titles and messages")
        self._chat = chat

    def options(self, query: str) -> Sequence[Block]:
        return [Drawn(partial(self._draw, info), 2, f"pick {info.id}") for info in self._chat.sessions(query)]

    def _draw(self, info: SessionInfo, width: int) -> list[Line]:
        title = [Span(info.title or "Untitled"), Span(" · open now" * (info.id == self._chat.session_id), "success")]
        about = one_line(info.excerpt, width) or " · ".join(
            filter(None, (plural(info.messages, "message"), info.model))
        )
        detail = (span._replace(action=f"pick {info.id}") for span in spread([Span(about, "muted")], [], width).spans)
        return [spread(title, [Span(_age(info.updated), "muted")], width), Line(tuple(detail))]


class ModelPicker(Picker):
    def __init__(self, chat: Chat) -> None:
        super().__init__("Model", "Any litellm name, such as ollama_chat/llama3.2")
        self._chat = chat

    def options(self, query: str) -> Sequence[Block]:
        known = {name: spec.id for name, spec in self._chat.settings.models.items()}
        if current := self._chat.model_name:
            known = {current: ""} | known | {current: "in use"}
        matches = {name: note for name, note in known.items() if query.lower() in name.lower()}
        if query:
            matches = {query: known[query]} | matches if query in known else matches | {query: "as typed"}
        return [_option(name, [Span(note, "muted")]) for name, note in matches.items()]


class ThemePicker(Picker):
    def __init__(self, folder: Path, current: str, preview: Callable[[str], object]) -> None:
        super().__init__("Theme", "Search")
        self._folder = folder
        self._current = current
        self._preview = preview

    def options(self, query: str) -> Sequence[Block]:
        names = sorted(theme_names(self._folder), key=lambda name: name != self._current)
        return [_option(name, self._about(name)) for name in names if query.lower() in name.lower()]

    def _about(self, name: str) -> list[Span]:
        try:
            description = load_theme(name, self._folder).description
        except ChatError:
            return [Span("broken; Enter says why", "error")]
        return [Span(one_line(description, 40), "muted")]

    def pointed(self, value: str) -> None:
        self._preview(value)


def _option(name: str, about: list[Span]) -> Block:
    return Drawn(lambda width: [spread([Span(name)], about, width)], action=f"pick {name}")


def _remark(text: str) -> Block:
    return Drawn(lambda width: say(text, width, "muted"))


def _age(moment: float) -> str:
    seconds = time.time() - moment
    if seconds >= 14 * 86400:
        return time.strftime("%Y-%m-%d", time.localtime(moment))
    for unit, size in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= size:
            return f"{plural(int(seconds // size), unit)} ago"
    return "just now"
