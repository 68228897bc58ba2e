"""Opens the dialogs by name, and carries out their answers.

A key, a link and a command all ask for a dialog by the same name, such as "sessions". Most dialogs answer with a slash
command or its arguments, so that what they do can be typed as well. None opens over a question from the engine.
"""

import time
from functools import partial
from typing import Any

from textual import events
from textual.app import App

from ctxchat.api.client import Client
from ctxchat.core.event import Failed
from ctxchat.core.handles import parse_handle
from ctxchat.core.report import Searched
from ctxchat.tui.screens import questions
from ctxchat.tui.screens.chat import ChatScreen
from ctxchat.tui.screens.dialog import Dialog
from ctxchat.tui.screens.help import Help
from ctxchat.tui.screens.palette import CommandPicker
from ctxchat.tui.screens.pickers import ThemePicker
from ctxchat.tui.screens.questions import EditDialog, QuestionDialog
from ctxchat.tui.screens.remembered import HitListing, MemoryListing
from ctxchat.tui.screens.sessions import SessionPicker
from ctxchat.tui.screens.tools import Tools
from ctxchat.tui.screens.viewer import stored_viewer
from ctxchat.tui.theme_switch import ThemeSwitch


class Navigator:
    def __init__(
        self, app: App[Any], main: ChatScreen, client: Client, themes: ThemeSwitch, *, only_here: bool
    ) -> None:
        self._app = app
        self._main = main
        self._client = client
        self._themes = themes
        self._only_here = only_here  # the list of sessions begins with this folder's alone
        self._shown = ""  # the name of the dialog that was opened last
        self._typing_until = 0.0

    @property
    def asking(self) -> bool:
        """Return whether a question from the engine is on the screen."""
        return isinstance(self._app.screen, QuestionDialog | EditDialog)

    def toggle(self, name: str) -> None:
        """Close whatever is open, and show the named dialog unless that was it."""
        if self.asking:
            return
        something_open = self._app.screen is not self._main or self._main.finder.display
        was_open = something_open and self._shown == name
        self._main.finder.close()
        while isinstance(self._app.screen, Dialog):
            self._app.screen.answer(None)
        if not was_open:
            self.show(name)

    def show(self, name: str, argument: str = "") -> None:
        if self.asking:
            return
        self._shown = name
        push = self._app.push_screen
        match name:
            case "help":
                push(Help())
            case "context":
                self._inspect(argument)
            case "sessions":
                push(SessionPicker(self._client, self._main.act, self._only_here), partial(self._submit, "/sessions"))
            case "model":
                from ctxchat.tui.screens.models import ModelPicker

                push(ModelPicker(self._client), partial(self._submit, "/model"))
            case "setup":
                self._show_setup(None)
            case "commands":
                push(CommandPicker(), self._take_command)
            case "find":
                self._main.find(argument)
            case "memory":
                push(MemoryListing(self._client), self._change_memory)
            case "tools":
                push(Tools(self._client))
            case "stored":
                push(stored_viewer(self._client, argument))
            case "theme" if argument:
                self._themes.choose(argument)
            case "theme":
                before = self._themes.name
                picker = ThemePicker(self._client.home.themes, before, self._themes.preview)
                push(picker, partial(self._take_theme, before))

    def ask_for_key(self, refusal: Failed) -> None:
        """Go back to the set-up, unless the user is busy with another dialog."""
        if self._app.screen is self._main:
            self._shown = "setup"
            self._show_setup(refusal)

    def _show_setup(self, refusal: Failed | None) -> None:
        from ctxchat.tui.screens.setup import Setup

        self._typing_until = time.monotonic() + questions.PAUSE
        self._app.push_screen(Setup(self._client, refusal), partial(self._submit, "/model"))

    def show_hits(self, found: Searched) -> None:
        self._shown = "recall"
        self._app.push_screen(HitListing(self._client, found), self._take_hit)

    def divert_typing(self, event: events.Event) -> bool:
        """Put a key or a paste into the input if it was meant for that, and return whether it was.

        The setup dialog opens unasked. Until the user pauses, what they type is no answer to it.
        """
        if time.monotonic() >= self._typing_until or not isinstance(event, events.Key | events.Paste):
            return False
        if event.is_forwarded or (isinstance(event, events.Key) and event.key == "ctrl+c"):
            return False
        if isinstance(event, events.Paste):
            self._main.composer.put(event.text)
        elif event.is_printable:
            self._main.composer.put(event.character or "")
        elif event.key == "backspace":
            self._main.composer.action_delete_left()
        else:
            return True
        self._typing_until = time.monotonic() + questions.PAUSE
        return True

    def _inspect(self, argument: str) -> None:
        """Open a view of the context. The argument is its name, and perhaps the key of an item to point at."""
        from ctxchat.tui.screens.inspector.screen import Inspector

        view, _, item = argument.partition(" ")
        self._app.push_screen(Inspector(self._client, self._main.act, view or "request", item))

    def _submit(self, command: str, argument: str | None) -> None:
        if argument:
            self._main.submit(f"{command} {argument}")

    def _take_command(self, command: str | None) -> None:
        """Run a command from the palette. One that ends in a space goes into the input, to be finished there."""
        if command and command.endswith(" "):
            self._main.set_focus(self._main.composer)
            self._main.composer.lend(command)
        elif command:
            self._main.transcript.following = True
            self._main.act(command)

    def _take_theme(self, before: str, picked: str | None) -> None:
        if picked:
            self._themes.choose(picked)
        if self._themes.name != picked:  # the picker was left, or the theme is broken, so the preview must go
            self._themes.preview(before)

    def _take_hit(self, answer: str | None) -> None:
        if answer and (entry_id := parse_handle(answer)):
            self._main.transcript.go_to(entry_id)
        elif answer:
            self._main.submit(answer)

    def _change_memory(self, command: str | None) -> None:
        if not command:
            return
        self._main.submit(command)
        if not command.startswith("/memory edit"):  # which opens a dialog of its own
            self._app.run_worker(self._show_memory_again())

    async def _show_memory_again(self) -> None:
        await self._client.inbox.drain()
        self.show("memory")
