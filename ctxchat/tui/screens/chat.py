"""Holds the main screen, which sends what the user does to the inbox, and shows the engine's events.

An event only changes state, and calls `draw_soon`. Everything is then drawn together in `_draw`, at most once a frame.
"""

import re
from pathlib import Path

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.screen import Screen
from textual.timer import Timer

from ctxchat.api.client import Client
from ctxchat.api.wording import worded
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Cut, Drop, DropInserts, Undo, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import (
    AsideUnderWay,
    Calling,
    Event,
    Failed,
    FilesListed,
    Logged,
    Notice,
    Opened,
    QueueChanged,
    Requested,
    Returned,
    Running,
    TurnEnded,
    Waiting,
)
from ctxchat.core.mode import CARRY_OUT, MODES, next_in_cycle
from ctxchat.core.model import Delta
from ctxchat.core.report import Report, ShellRan
from ctxchat.core.text import one_line
from ctxchat.tui.draw import bars, chat_keys
from ctxchat.tui.draw.line import Line
from ctxchat.tui.draw.markdown import load_markdown_parser
from ctxchat.tui.draw.panel.row import status_row
from ctxchat.tui.foresight import Foresight
from ctxchat.tui.frames import Frames
from ctxchat.tui.screens.pickers import InputPicker
from ctxchat.tui.selection import SelectionOffer, offer_lines, offers
from ctxchat.tui.widgets.activity import ActivityLine
from ctxchat.tui.widgets.composer import Composer
from ctxchat.tui.widgets.finder import Finder
from ctxchat.tui.widgets.key_bar import KeyBar
from ctxchat.tui.widgets.panel import Panel
from ctxchat.tui.widgets.sheet import Chosen, Sheet
from ctxchat.tui.widgets.text_box import TextBox
from ctxchat.tui.widgets.transcript import TranscriptPager

WIDE = 100  # columns, from which the panel has room
_SAVE_AFTER = 1.0  # seconds from an edit to the saving of the draft
_INPUTS = 200  # earlier inputs that Up and Ctrl+R can reach
_CLEAR_NOTE = "Esc again clears the box"


class ChatScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "Composer"

    class Listening(Message):
        """The screen can take events. The app is mounted before it is."""

    def __init__(self, client: Client, label: str = "") -> None:
        super().__init__()
        self._client = client
        self._inbox = client.inbox
        self._label = label
        self.composer = Composer(
            client.complete, self._saved_inputs, client.inbox.take_back, self.submit, client.pasted
        )
        self.transcript = TranscriptPager(client)
        self.finder = Finder(client, self.transcript, self._leave_finder)
        self.expecting = False  # the running input is the one just sent, so its dialog cannot catch the user typing
        self._by_key: set[str] = set()  # the commands that a key or a link ran, and that nobody typed
        self._offers: list[SelectionOffer] = []  # for the selected rows
        self._attached: list[tuple[str, int | None]] = []
        self.panel = Panel(client)
        self.keys = KeyBar(self._current_keys)
        self._banners = bars.Banners()
        self._foresight = Foresight(client, self.draw_soon)
        self._status = Sheet(lambda width: status_row(self.panel.gauge, width), id="status")
        self._activity = ActivityLine(client.inbox, self.transcript)
        self._sheets: list[Sheet] = []
        self._rows_changed = False
        self.frames = Frames(self, self._draw)
        self._saver: Timer | None = None
        self._cache_timer: Timer | None = None

    def compose(self) -> ComposeResult:
        with Horizontal():
            with Vertical(id="conversation"):
                yield Sheet(self._draw_header, id="header")
                yield self.transcript
                yield self._activity
                yield Sheet(self._draw_offers, id="offers")
                yield Sheet(lambda width: bars.queue(self._inbox.queued, width), id="queue")
                yield Sheet(self._banners.draw, id="banners")
                yield Sheet(self.composer.draw_suggestions, id="suggestions")
                yield Sheet(lambda width: bars.attachments(self._attached, width), id="attached")
                yield self.composer
                yield self.finder
                yield self._status
                yield self.keys
            yield self.panel

    def on_mount(self) -> None:
        self._sheets = list(self.query(Sheet))
        self._fit(self.app.size.width)
        self._open()
        self.watch(self.transcript, "scroll_y", self._activity.redraw, init=False)
        self.post_message(self.Listening())

    def on_unmount(self) -> None:
        self._foresight.stop()

    def on_resize(self, event: events.Resize) -> None:
        self._fit(event.size.width)

    def _fit(self, width: int) -> None:
        self.panel.display = width >= WIDE
        self._status.display = width < WIDE
        if self.focused is self.panel and not self.panel.display:
            self.set_focus(self.composer)
        self.draw_soon()

    def end_transcript_at(self, y: int | None) -> None:
        """Keep the latest messages above a dialog that begins in this row. None gives them their room back."""
        self.transcript.styles.max_height = None if y is None else max(y - self.transcript.region.y, 1)

    def _open(self) -> None:
        """Show the session that has just been opened."""
        self.transcript.load()
        self.panel.read_cuts()
        self._banners.reset()
        self.finder.close()
        self.set_focus(self.composer)
        if self._client.draft not in self.composer.draft:
            self.composer.take_back(self._client.draft)

    async def offer_to_come_over(self) -> None:
        if left_off := await self._client.left_off():
            self.transcript.offer(left_off)
            self._rows_changed = True
            self.draw_soon()

    def _saved_inputs(self) -> list[str]:
        """Return the messages of earlier sessions as they would be typed: one like a command has a second slash."""
        try:
            texts = self._client.recent_inputs(_INPUTS)
        except ChatError:
            return []
        return ["/" + text if re.match(r"/[\w?-]*(?:\s|$)", text) else text for text in texts]

    def hear(self, event: Event) -> None:
        self._activity.hear(event)
        match event:
            case FilesListed():
                self.composer.suggest_again()
            case Opened():
                self._open()
            case ShellRan():
                self.transcript.shell_ran(event)
            case Report():
                self.hear(Notice(worded(event)))
            case Logged(entry):
                self.transcript.log_entry(entry)
                if isinstance(entry, DropInserts) and (entry.chosen or entry.after != entry.before):
                    self.transcript.tell(cut_line(entry))
                if isinstance(entry, Cut):
                    self.panel.add_cut(entry)
                if isinstance(entry, Undo):
                    self.panel.read_cuts()
                if isinstance(entry, Drop):
                    messages = map(self._client.history.entry, entry.entries)
                    self.composer.forget([each.text for each in messages if isinstance(each, User)])
            case Requested("chat"):
                self.transcript.drop_reply()
                self.call_later(load_markdown_parser)
            case AsideUnderWay():
                self.transcript.follow_aside(event)
            case Delta():
                if (event.text.strip() or event.reasoning) and not self.transcript.has_reply:  # its first words
                    self.frames.hurry()
                self.transcript.stream(event)
            case Calling(call):
                self.transcript.start_call(call)
            case Waiting(call) | Running(call):
                self.transcript.follow_call(call, event if isinstance(event, Running) else None)
            case Notice(text):
                self.transcript.tell(text)
                self._echo(text)
            case Failed(_, text):
                self.transcript.tell(text, failure=True)
                self._echo(text)
            case Returned(text):
                self._give_back(text)
            case TurnEnded():
                self.transcript.end_turn()
            case QueueChanged() if not self._inbox.busy:
                self.transcript.end_turn()
        self._rows_changed = True
        self.draw_soon()

    def _give_back(self, text: str) -> None:
        """Put inputs that were refused back into the box, except those that nobody typed."""
        if text in self._by_key:
            return
        typed = "\n\n".join(part for part in text.split("\n\n") if part not in self._by_key)
        if re.fullmatch(r"/[\w?-]+(?: .*)?", typed):
            self.composer.offer_again(typed)
        elif typed:
            self.composer.take_back(typed)
            self._client.save_draft(self.composer.draft)

    def _echo(self, text: str) -> None:
        """Repeat a notice beside the keys for a user who has scrolled up, and so would not see its row."""
        if not self.transcript.following and self.app.screen is self:
            self.keys.flash(one_line(text, 200))

    def draw_soon(self) -> None:
        self.frames.ask()

    def _draw(self) -> None:
        if not self.app.is_running:  # the chat may be closed
            return
        gauge = self._client.gauge(self.composer.draft)
        self.panel.gauge = gauge
        self._activity.follow(gauge)
        is_command = self.composer.text.startswith("/") and not self.composer.text.startswith(("/btw ", "//"))
        self._attached = self._client.attached("" if is_command else self.composer.draft)
        self._banners.update(gauge.alerts if gauge else ())
        self._foresight.watch(self.composer.draft, session_changed=self._rows_changed)
        if self._rows_changed:
            self._rows_changed = False
            self.transcript.lay_out()
        for sheet in self._sheets:
            sheet.redraw()
        if gauge and gauge.cache and gauge.cache.seconds and self._cache_timer is None:
            self._cache_timer = self.set_timer(gauge.cache.seconds % 60 + 0.1, self._minute_passed)

    def on_screen_suspend(self) -> None:
        self.draw_soon()

    def on_screen_resume(self) -> None:
        self.draw_soon()

    def _minute_passed(self) -> None:
        self._cache_timer = None
        self.draw_soon()

    def _draw_header(self, width: int) -> list[Line]:
        folder = "" if self._label else Path(self._client.history.record.workspace).name
        model = self._client.choice.name or ""
        return bars.header(self._client.title, folder, model, self._client.modes.mode, width, self._label)

    def cycle_mode(self) -> str:
        """Go on to the next mode, and return what it means."""
        modes = self._client.modes
        modes.set(next_in_cycle(modes.mode))
        self.draw_soon()
        return f"{modes.mode}: {MODES[modes.mode]}"

    @property
    def draft_is_a_side_question(self) -> bool:
        return self._inbox.would_run_beside(self.composer.draft)

    @property
    def _offers_plan(self) -> bool:
        return not self._inbox.busy and bool(self._client.modes.finished_plan)

    def carry_out_plan(self, *, in_handoff: bool) -> None:
        if not self._offers_plan:
            return
        self.transcript.following = True
        if in_handoff:
            self.act("/handoff go")
        else:
            self._client.modes.set(self._client.modes.after_plan)
            self.submit(CARRY_OUT)

    def _draw_offers(self, width: int) -> list[Line]:
        if self._offers:
            return offer_lines(f"{len(self.transcript.picked):,} selected", self._offers, width)
        return bars.plan_offer(self._client.modes.after_plan, width) if self._offers_plan else []

    def on_pager_picked(self) -> None:
        self._offers = offers(self._client, {each for row in self.transcript.picked for each in row.messages})
        self.draw_soon()

    def _take_offer(self, key: str) -> None:
        if offer := next((each for each in self._offers if each.key == key), None):
            self.set_focus(self.composer)
            self.transcript.following = True
            for command in offer.commands:
                self.act(command)
        else:
            self.transcript.pick_by_key(key)

    def _current_keys(self) -> chat_keys.Keys:
        if self.focused is self.transcript:
            return chat_keys.of_rows(picked=bool(self.transcript.picked), has_panel=self.panel.display)
        if self.focused is self.panel:
            return chat_keys.MAP if self.panel.on_the_map else chat_keys.PANEL
        if self.finder.display:
            return chat_keys.FINDER
        if self.composer.suggestions:
            return chat_keys.of_suggestions(enter_completes=self.composer.enter_completes)
        is_writing = bool(self.composer.text)
        can_take_back = bool(self._inbox.queued) and not is_writing
        has_banner = bool(self._banners.shown)
        return chat_keys.of_input(
            busy=self._inbox.busy, has_banner=has_banner, can_take_back=can_take_back, is_writing=is_writing
        )

    def submit(self, text: str) -> None:
        """Send an input as the user's own, and scroll to the end."""
        if not text and self.transcript.has_offer and not (self._client.attachments.items or self._inbox.busy):
            self.act("/continue")
            return
        self._by_key.discard(text)
        self.transcript.following = True
        self._rows_changed = True
        self._submit(text)

    def act(self, command: str) -> None:
        """Run the command behind a key or a link. Nobody typed it, so a refusal does not put it in the box."""
        self._by_key.add(command)
        self._submit(command)

    def _submit(self, text: str) -> None:
        # An input that has to wait runs when the user may be typing again.
        self.expecting = self._client.model is not None and not self._inbox.busy
        self.save_draft()  # now, since the input may leave this session
        self._banners.go_on()
        self._inbox.submit(text)
        self.frames.hold_back()  # so that the request goes out first
        self.draw_soon()

    def find(self, text: str) -> None:
        self.composer.display = False
        self.finder.open(text)
        self.draw_soon()

    def _leave_finder(self) -> None:
        self.composer.display = True
        self.set_focus(self.composer)
        self.draw_soon()

    def on_text_box_fault(self, message: TextBox.Fault) -> None:
        self.transcript.following = True
        self.hear(Failed("usage", message.text))

    def on_composer_suggested(self) -> None:
        self.draw_soon()

    def on_descendant_focus(self) -> None:
        self.draw_soon()

    def on_text_area_changed(self) -> None:
        self.draw_soon()
        if self._saver is None:
            self._saver = self.set_timer(_SAVE_AFTER, self._save_draft_unhurried)

    def _save_draft_unhurried(self) -> None:
        if self._client.indexing:  # the write would hold up the next key
            self._saver = self.set_timer(_SAVE_AFTER, self._save_draft_unhurried)
        else:
            self.save_draft()

    def save_draft(self) -> None:
        self._saver = None
        if self.composer.draft != self._client.draft:
            self._client.save_draft(self.composer.draft)

    def on_composer_pressed(self, message: Composer.Pressed) -> None:
        match message.key:
            case "escape" if self._inbox.busy:
                self._inbox.interrupt()
            case "escape" if self.keys.note == _CLEAR_NOTE:
                self.composer.set_draft("")
                self.keys.flash("Ctrl+Z brings it back")
            case "ctrl+r":
                self.app.push_screen(InputPicker(self.composer.inputs()), self._use_input)
            case "escape":
                if self.composer.text and not self._banners.shown:
                    self.keys.flash(_CLEAR_NOTE)
                self._banners.dismiss()
                self.clear_selection()
            case "ctrl+d":
                self.post_message(Chosen("quit"))
            case "shift+tab":
                self.keys.flash(self.cycle_mode())
            case "tab":
                if self.transcript.move_cursor(-1):
                    self.set_focus(self.transcript)
                else:
                    self.keys.flash("There are no messages yet")
            case key:
                self.transcript.scroll_by_key(key)
        self.draw_soon()

    def _use_input(self, text: str | None) -> None:
        if text:
            self.composer.lend(text)

    def on_transcript_pager_left(self, message: TranscriptPager.Left) -> None:
        self.set_focus(self.composer)
        self.composer.put(message.typed)

    def on_transcript_pager_tabbed(self) -> None:
        self.set_focus(self.panel if self.panel.display else self.composer)

    def on_panel_left(self, message: Panel.Left) -> None:
        self.transcript.point_at(None)
        self.set_focus(self.composer)
        self.composer.put(message.typed)

    def on_panel_entered(self) -> None:
        if self.transcript.cursor or self.transcript.move_cursor(-1):
            self.set_focus(self.transcript)

    def on_panel_moved(self) -> None:
        self.draw_soon()

    def on_chosen(self, message: Chosen) -> None:
        match message.verb:
            case "undo":
                self.submit(f"/undo {message.argument}")
            case "pin":
                self.act(f"/pin {message.argument}")
            case "edit" | "fork" | "retry" | "continue":
                self.finder.close()
                self.set_focus(self.composer)
                if message.verb != "edit":
                    self.transcript.following = True
                self.act(f"/{message.verb} {message.argument}".rstrip())
            case "jobs":
                self.transcript.following = True
                self.act("/jobs")
            case "mode":
                self.keys.flash(self.cycle_mode())
            case "plan":
                self.carry_out_plan(in_handoff=message.argument == "handoff")
            case "key":
                self._take_offer(message.argument)
            case "suggestion":
                self.composer.accept(int(message.argument))
            case "goto":
                self.transcript.go_to(int(message.argument))
            case "dismiss":
                self._banners.dismiss()
            case "end":
                self.transcript.scroll_by_key("end")
            case _:
                return  # the app opens screens
        message.stop()
        self.draw_soon()
