"""Asks whether a tool may run, in a dialog that takes the input's place below what the model has said.

The dialog opens unasked, perhaps in the middle of a word, and a stray key must never allow a call. So a key answers
only if it stands alone: the user had paused before it, and it is held for a moment to see whether another follows.
Any other key goes on into the draft.
"""

import time
from collections.abc import Sequence

from textual import events
from textual.app import ComposeResult
from textual.timer import Timer

from ctxchat.core.text import printable, short_path
from ctxchat.core.tool import Permission, Verdict
from ctxchat.tui.draw.bars import hints
from ctxchat.tui.draw.block import Block, text_blocks
from ctxchat.tui.draw.diff import diff_blocks
from ctxchat.tui.draw.line import Line, Span, say, spread
from ctxchat.tui.screens import questions
from ctxchat.tui.screens.chat import ChatScreen
from ctxchat.tui.widgets.pager import FittedPager
from ctxchat.tui.widgets.text_box import Field

ALONE = 0.35  # seconds. A key that another follows within them was the start of a word
_MOST_SCOPE_LINES = 6  # any family of commands fits; only a file's name, which the title gives too, can be longer
_ROOMY = 30  # rows of a terminal, from which a blank one can be spared above the answers
# No letter grants more than one call, since a slow typist's word might begin with it.
_ANSWERS = {"y": "Once", "2": "This session", "3": "Always", "n": "No", "r": "Say why not"}
_SAME_AS = {"1": "y"}  # whoever sees 2 and 3 expects a 1
_VERDICTS = {"y": Verdict("once"), "2": Verdict("session"), "3": Verdict("always"), "n": Verdict("no")}


class DetailPager(FittedPager):
    """Takes the height of its text. The dialog limits that to the rows that it has left."""

    def most_rows(self) -> int:
        return self.app.size.height


class PermissionDialog(questions.QuestionDialog[Verdict]):
    def __init__(self, asked: Permission, main: ChatScreen) -> None:
        detail = DetailPager(_detail_blocks(asked))
        detail.display = bool(asked.detail)
        super().__init__(asked.title, "", detail, main.composer)
        self._asked = asked
        self._main = main
        self._answer_keys = [key for key in _ANSWERS if key != "3" or asked.rules]
        self.CHOICES = tuple(f"{key} {_ANSWERS[key]}" for key in self._answer_keys)
        self._reason = Field("Why not? The model will read this. Enter answers no.", self._press_in_reason)
        self._reason.display = False
        self._opened_at = time.monotonic()
        self._held = ""  # a key that answers, unless another follows
        self._hold_timer: Timer | None = None

    def body(self) -> ComposeResult:
        yield self.detail
        yield self._buttons
        yield self._reason

    def on_mount(self) -> None:
        self._opened_at = time.monotonic()
        self.screen_layout_refresh_signal.subscribe(self, self._make_room)

    def on_unmount(self) -> None:
        self._main.end_transcript_at(None)

    def _make_room(self, _screen: object) -> None:
        frame = self.query_one("#frame")
        frame.styles.margin = (0, self._main.panel.outer_size.width if self._main.panel.display else 0, 0, 0)
        self.set_class(self.size.height >= _ROOMY, "roomy")
        others = sum(each.outer_size.height for each in frame.children if each.display and each is not self.detail)
        left = self.size.height - _rows_for_the_transcript(self.size.height) - frame.gutter.height - others
        self.detail.styles.max_height = max(left, 2)
        self._main.end_transcript_at(frame.region.y)
        self._foot.redraw()

    def _draw_heading(self, width: int) -> list[Line]:
        where = f"in {short_path(self._asked.workspace)}" if self._asked.workspace else ""
        if len(self._heading) + len(where) + 2 <= width and self._heading.isascii():
            return [spread([Span(self._heading, "bold")], [Span(where, "muted")], width)]
        lines = super()._draw_heading(width)
        if where:
            lines += say(where, width, "muted")[:2]
        return lines

    def draw_buttons(self, width: int) -> list[Line]:
        lines = super().draw_buttons(width)
        lines += say(f"2 allows, for this session, {self._asked.scope}", width, "muted")[:_MOST_SCOPE_LINES]
        if self._asked.rules:
            lines += say(f"3 allows {', '.join(self._asked.rules)} in this workspace from now on", width, "muted")
        return lines

    def _draw_foot(self, width: int) -> list[Line]:
        lines = hints(self.keys(), width)
        if self._told.text:
            return [spread([self._told], [], width), *lines]
        return lines

    def keys(self) -> Sequence[tuple[str, str]]:
        if self._reason.display:
            return (("Enter", "answer no"), ("Esc", "back"))
        more = [("↑↓", f"scroll, {self.detail.max_scroll_y:,} hidden")] if self.detail.max_scroll_y else []
        send = [("Enter", "ask it")] if self._can_send_draft else []
        return (*send, ("Esc", "stop the turn"), *more, ("Shift+Tab", "mode"))

    @property
    def _can_send_draft(self) -> bool:
        """A side question is often about the very call that waits, so it need not wait for the answer here."""
        return self.focused is None and self.choice is None and self._main.draft_is_a_side_question

    def press(self, key: str) -> bool:
        if key == "enter" and self._can_send_draft:
            self._composer.send()
            self.tell("")
            return True
        if key in ("pageup", "pagedown") and not self.detail.max_scroll_y:
            return self._main.transcript.scroll_by_key(key)
        if key != "shift+tab":
            return super().press(key)
        self.tell(f"From now on, {self._main.cycle_mode()}", "accent")
        return True

    def typed(self, character: str) -> None:
        quiet = time.monotonic() - max(self._composer.typed_at, self._opened_at) >= questions.PAUSE
        key = _SAME_AS.get(character, character)
        if quiet and not self._held and key in self._answer_keys:
            self._held = character
            self._hold_timer = self.set_timer(ALONE, self._take_held)
            self._point(self._answer_keys.index(key))
        else:
            self.go_on_typing(character)

    def go_on_typing(self, text: str) -> None:
        super().go_on_typing(self._release() + text)
        draft = " ".join(self._composer.text[-50:].split())
        self.tell(f"Your draft: {draft}" if draft else "", "accent")

    def on_key(self, event: events.Key) -> None:
        if self._held and not event.is_printable:
            if event.key == "enter" and not self._composer.text:
                self._take_held()
            else:
                self.go_on_typing("")

    def _release(self) -> str:
        """Stop holding a key, and return it."""
        if self._hold_timer:
            self._hold_timer.stop()
        held = self._held
        self._held = ""
        return held

    def _take_held(self) -> None:
        held = self._held
        self._held = ""
        if held and self.choice is not None:
            self.take(self.choice)

    def take(self, choice: int) -> None:
        if verdict := _VERDICTS.get(self._answer_keys[choice]):
            self.answer(verdict)
        else:
            self._ask_why(True)

    def _ask_why(self, asking: bool) -> None:
        self._reason.display = asking
        self.set_focus(self._reason if asking else None)
        self.tell("")

    def _press_in_reason(self, key: str) -> bool:
        if key == "enter":
            self.answer(Verdict("no", self._reason.text.strip()))
        elif key == "escape":
            self._ask_why(False)
        return key in ("enter", "escape")


def _rows_for_the_transcript(height: int) -> int:
    """Return the rows that stay free above the dialog. In a small terminal, the change matters more."""
    return 3 + max(height - 24, 0) // 2


def _detail_blocks(asked: Permission) -> list[Block]:
    detail = _spelled_out(asked.detail)
    return diff_blocks(detail, asked.diff_of) if asked.diff_of else text_blocks(detail, asked.language)


def _spelled_out(detail: str) -> str:
    """Write control characters as escapes. Dropping them would hide part of what the user is asked to allow."""
    unseen = {ord(each): ascii(each)[1:-1] for each in set(detail) if printable(each) != each}
    return detail.translate(unseen)
