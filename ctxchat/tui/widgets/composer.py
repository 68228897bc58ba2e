"""Holds the input box, with its draft, large pastes, earlier inputs and the completion of commands and paths.

The box's `text` is what it shows, and its `draft` is what it would send. They differ where a large paste stands in the
text as a chip, such as "[paste 1: 300 lines, 12k characters]".
"""

import re
import time
from collections.abc import Callable, Sequence

from textual import events
from textual.message import Message
from textual.widgets.text_area import Edit, EditResult, Location

from ctxchat.api.client import BY_NAME
from ctxchat.api.completion import Suggestion
from ctxchat.core.text import plural, printable, short_count
from ctxchat.tui.draw.line import Line, Span, clip
from ctxchat.tui.widgets.text_box import TextBox

LARGE = 5000  # characters. A text area wraps all that it holds, so anything longer stands in it as a chip
_CHIP = re.compile(r"\[paste \d+: [^\[\]]{1,50}\]")
_SUGGESTIONS_SHOWN = 7
_SCREEN_KEYS = ("escape", "tab", "shift+tab", "pageup", "pagedown", "ctrl+r")
_MENTION_REACH = 500  # characters before the cursor in which an @ may begin a path


class Composer(TextBox):
    class Pressed(Message):
        """The user pressed a key that is the screen's business."""

        def __init__(self, key: str) -> None:
            super().__init__()
            self.key = key

    class Suggested(Message):
        """The suggestions, or the choice among them, changed without an edit."""

    def __init__(
        self,
        complete: Callable[[str], list[Suggestion]],
        saved_inputs: Callable[[], list[str]],
        unqueue: Callable[[], str | None],
        send: Callable[[str], None],
        pasted: Callable[[str, str], str],
    ) -> None:
        """`send` is called at once: a message to the screen would arrive only after the emptied box was painted."""
        super().__init__(placeholder="Write a message, / for commands, @ for files")
        self._complete = complete
        self._saved_inputs = saved_inputs
        self._unqueue = unqueue
        self._submit = send
        self._pasted = pasted
        self._sent: list[str] = []  # since the start, commands too
        self.typed_at = 0.0
        self.suggestions: list[Suggestion] = []
        self._choice: int | None = None
        self._suggested_for: str | None = None
        self._pastes: dict[str, str] = {}
        self._inputs: list[str] = []
        self._recalled = 0  # how far back in the inputs the box is
        self._unsent = ""  # what the box held before an earlier input was recalled

    @property
    def draft(self) -> str:
        return _CHIP.sub(lambda found: self._pastes.get(found[0], found[0]), self.text) if self._pastes else self.text

    def put(self, text: str) -> None:
        """Insert outside text at the cursor."""
        self.type_text(self._boxed(text))

    def take_back(self, text: str) -> None:
        """Put text ahead of whatever has been typed since."""
        separator = "\n" if self.text else ""
        self.insert(self._boxed(text) + separator, (0, 0))
        self.move_cursor(self.document.end)
        self._hide_suggestions()

    def offer_again(self, command: str) -> None:
        """Put back a command that failed. It is selected, so that typing replaces it and an arrow key keeps it."""
        if not self.text:  # else it would be glued to that, and Up still has it
            self.set_draft(command)
            self.select_all()

    def set_draft(self, text: str) -> None:
        self._set(self._boxed(text))
        self._hide_suggestions()

    def lend(self, text: str) -> None:
        """Begin another input. What was in the box comes back after it, as after a recalled one."""
        if self.text:
            if not self._recalled:
                self._unsent = self.text
            self._inputs = [*self.inputs(), text]
            self._recalled = 1
        self._set(self._boxed(text))

    def accept(self, number: int) -> None:
        if number < len(self.suggestions):
            self._set(self.suggestions[number].text)

    def draw_suggestions(self, width: int) -> list[Line]:
        choice = self._choice or 0
        first = min(max(choice - _SUGGESTIONS_SHOWN // 2, 0), max(len(self.suggestions) - _SUGGESTIONS_SHOWN, 0))
        shown = self.suggestions[first : first + _SUGGESTIONS_SHOWN]
        column = max((len(each.label) for each in self.suggestions if each.help), default=0)
        lines = []
        for number, each in enumerate(shown, first):
            action = f"suggestion {number}"
            mark = Span(" ❯ " if number == choice else "   ", "primary bold")
            spans = [mark, Span(f"{each.label:<{column}}  ", "primary", action), Span(each.help, "", action)]
            spans.append(Span(f"  {each.arguments}".rstrip(), "muted", action))
            lines.append(Line(clip(spans, width - 1), fill="on-selection" if number == self._choice else "on-surface"))
        return lines

    def _boxed(self, text: str) -> str:
        """Return the text as it is to stand in the box, which for a large one is as a chip."""
        text = printable(text)
        if len(text) <= LARGE:
            return text
        lines = plural(text.rstrip("\n").count("\n") + 1, "line")
        chip = f"[paste {len(self._pastes) + 1}: {lines}, {short_count(len(text))} characters]"
        chip = next((known for known, pasted in self._pastes.items() if pasted == text), chip)
        self._pastes[chip] = text
        return chip

    def edit(self, edit: Edit) -> EditResult:
        """Widen an edit to whole chips, since a damaged one would be sent in place of its paste."""
        if self._pastes:
            start, end = sorted((edit.from_location, edit.to_location))
            edit.to_location = self._chip_around(end)[1]
            edit.from_location = edit.to_location if start == end else self._chip_around(start)[0]
        result = super().edit(edit)
        self._suggest(result.end_location == self.document.end)
        return result

    def _chip_around(self, location: Location) -> tuple[Location, Location]:
        """Return the start and end of the chip that a location is inside. Outside any, both are the location."""
        row, column = location
        for found in _CHIP.finditer(self.document[min(row, self.document.line_count - 1)]):
            if found[0] in self._pastes and found.start() < column < found.end():
                return (row, found.start()), (row, found.end())
        return location, location

    def _suggest(self, at_end: bool) -> None:
        command = self.document.line_count == 1 and self.document[0].startswith("/")
        mention = at_end and "@" in self.document[-1][-_MENTION_REACH:]
        self._choice = None
        if command or mention:
            self.suggestions = self._complete(self.text)
            self._suggested_for = self.text
        else:
            self._hide_suggestions()

    def _hide_suggestions(self) -> None:
        self.suggestions = []
        self._suggested_for = None

    def suggest_again(self) -> None:
        """Suggest anew, now that more files are known, unless the list was put away or is being chosen from."""
        if self._suggested_for == self.text and self._choice is None:
            self._suggest(at_end=True)
            self.post_message(self.Suggested())

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        event.prevent_default()
        self.put(self._pasted(event.text, self.get_text_range((0, 0), min(self.selection))))

    def take_key(self, key: str) -> bool:
        self.typed_at = time.monotonic()
        step = {"up": -1, "ctrl+p": -1, "down": 1, "ctrl+n": 1}.get(key, 0)
        if self.suggestions and self._choose(key, step):
            self.post_message(self.Suggested())
        elif key == "enter":
            self.send()
        elif key in _SCREEN_KEYS or (key == "ctrl+d" and not self.text):
            self.post_message(self.Pressed(key))
        elif step < 0 and not self.text and (queued := self._unqueue()) is not None:
            self.set_draft(queued)
        elif step < 0 and self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(self._recalled + 1)
        elif step > 0 and self._recalled and self.navigator.is_last_wrapped_line(self.cursor_location):
            self._recall(self._recalled - 1)
        else:
            return super().take_key(key)
        return True

    @property
    def enter_completes(self) -> bool:
        """Return whether Enter takes a suggestion. It sends what is typed in full, unless the user has moved to one."""
        if self._choice is not None or self.suggestions[0].needed:
            return True
        whole = " " in self.text or not self.text.startswith("/") or self.text[1:].lower() in BY_NAME
        return not (whole or any(each.label == self.text.lower() for each in self.suggestions))  # or a skill

    def _choose(self, key: str, step: int) -> bool:
        if step:
            self._choice = ((self._choice or 0) + step) % len(self.suggestions)
        elif key == "tab" or (key == "enter" and self.enter_completes):
            self.accept(self._choice or 0)
        elif key == "escape":
            self._hide_suggestions()
        else:
            return False
        return True

    def send(self) -> None:
        text = self.draft
        if not text.strip():
            self._submit("")  # attachments can go without a word
            return
        # What was being written before an earlier input was recalled is not lost by sending that.
        self._set(self._unsent if self._recalled else "")
        self.history.clear()
        self._sent.append(text)
        self._recalled = 0
        self._submit(text)

    def forget(self, messages: Sequence[str]) -> None:
        """Stop offering the inputs that sent these messages."""
        self._sent = [text for text in self._sent if not any(text.endswith(each) for each in messages if each)]

    def inputs(self) -> list[str]:
        """Return the earlier inputs, oldest first, each only where it was last used."""
        return list(dict.fromkeys(reversed([*self._saved_inputs(), *self._sent])))[::-1]

    def _recall(self, back: int) -> None:
        if not self._recalled:
            self._inputs = self.inputs()
        if back > len(self._inputs):
            return
        if not self._recalled:
            self._unsent = self.text
        self._recalled = back
        self._set(self._boxed(self._inputs[-back]) if back else self._unsent)
        self._hide_suggestions()
