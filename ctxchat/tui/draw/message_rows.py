"""Draws the rows of the user's messages and of the model's replies."""

from collections.abc import Sequence

from ctxchat.core.entry import Assistant, User
from ctxchat.core.handles import handle
from ctxchat.core.message import Finish
from ctxchat.tui.draw.code import SHADE, with_copy_links
from ctxchat.tui.draw.flow import Flow
from ctxchat.tui.draw.line import BLANK, Line, Span, clip, link, wrap
from ctxchat.tui.draw.row import FOLD, RAIL, SELECT, Row, start_of, verb_of

_MOST_USER_LINES = 24
_USER_BAR = (Span("▎", f"primary {SHADE}"), Span(" ", SHADE))
_UNFINISHED: dict[Finish, str] = {
    "budget": "the turn's budget ran out",
    "length": "cut off at the length limit",
    "filtered": "stopped by the provider's filter",
    "interrupted": "interrupted",
    "broken": "the connection broke",
}


class MessageRow(Row):
    @property
    def on_title(self) -> str:
        """Return only an action that changes nothing, since a stray click is easily made."""
        return next((action for action in self.actions if verb_of(action) in (FOLD, "open")), "")


class UserRow(MessageRow):
    def __init__(self, entry: User) -> None:
        super().__init__(height=3)
        self.entry_id = entry.id
        self.messages = (entry.id,)
        self._entry = entry
        self._text, self._more = start_of(entry.text, _MOST_USER_LINES)
        self._open = f"open {handle(entry.id)}"
        self._opens = (self._open,) if self._more or entry.attachments else ()
        self._offers = ("copy", *(f"{verb} {handle(entry.id)}" for verb in ("edit", "pin", "fork")), SELECT)

    @property
    def text(self) -> str:
        return self._entry.text

    @property
    def actions(self) -> tuple[str, ...]:
        return (*self._opens, *self._offers)

    def draw(self, width: int) -> Sequence[Line]:
        title = [Span("you", "primary bold"), self._handle, *self._status]
        if self._opens:
            title += link("open", self._open)
        title += self._links(self._offers)
        lines = [Line(tuple(title))]
        names = [each.name for each in self._entry.attachments] + ["image"] * len(self._entry.images)
        lines += [Line(clip([Span(f"+ {name}", "muted")], width - 2)) for name in names]
        if self._text:
            lines += wrap([Span(self._text)], width - 1, _USER_BAR)
        if self._more:
            lines.append(Line((Span(self._more, "muted", self._open),)))
        if self.sought:
            hidden = "\n".join([self.text[len(self._text) :], *(each.text for each in self._entry.attachments)])
            lines += self._excerpts(hidden, width - 2)
        return [Line(line.spans, _USER_BAR, line.joint, SHADE) for line in lines]


class ReplyRow(MessageRow):
    """Shows a reply's reasoning and text, whole or still arriving.

    Each of the two is kept as the chunks that came, and has a flow that is fed the new chunks when the row is drawn.
    """

    def __init__(self) -> None:
        super().__init__(height=4)
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._thoughts: Flow | None = None
        self._flow: Flow | None = None
        self._fed = 0  # chunks of the text that its flow has had
        self._thoughts_fed = 0
        self._shown: list[tuple[int, Flow]] = []  # each flow on show, after the number of its first line
        self._finish: Finish | None = None
        self.code: list[str] = []  # the text of its blocks of code, once it has been lit
        self.latest = False  # only the conversation's last message can be retried or continued

    @property
    def text(self) -> str:
        return "".join(self._text)

    @property
    def actions(self) -> tuple[str, ...]:
        actions = [FOLD] if self._reasoning else []
        actions += self._offers
        actions += [f"code {number}" for number in range(len(self.code))]
        if self._can_continue:
            actions.append("continue")
        return tuple(actions)

    @property
    def _offers(self) -> tuple[str, ...]:
        if not self.entry_id:
            return ()
        name = handle(self.entry_id)
        retry = ("retry",) if self.latest else ()
        return ("copy", *retry, f"pin {name}", f"fork {name}", SELECT)

    @property
    def _can_continue(self) -> bool:
        return self.latest and self._finish in _UNFINISHED

    def extend(self, text: str, reasoning: str) -> None:
        if text:
            self._text.append(text)
        if reasoning:
            self._reasoning.append(reasoning)
        self.redraw()

    def complete(self, entry: Assistant) -> None:
        """Take the stored reply, keeping the lines of what was streamed if that was the same."""
        if "".join(self._text).strip() != entry.text.strip():
            self._text = [entry.text] if entry.text else []
            self._flow = None
        self._reasoning = [entry.reasoning] if entry.reasoning else []
        self._thoughts = None
        self.entry_id = entry.id
        self.messages = (entry.id,)
        self._finish = entry.finish
        self.redraw()

    def draw(self, width: int) -> Sequence[Line]:
        lines = [self._title(width)]
        self._shown = []
        if self._reasoning and self.unfolded:
            thoughts = self._flow_of_reasoning(width - 2)
            self._shown.append((len(lines), thoughts))
            lines += thoughts.lines
            if self._text:
                lines.append(BLANK)
        flow = self._flow_of_text(width)
        self._shown.append((len(lines), flow))
        body = flow.lines
        if self.lit and self.entry_id:
            body, self.code = with_copy_links(body)
        return [*lines, *body, *self._why_unfinished(width)]

    def _title(self, width: int) -> Line:
        head = [Span("assistant", "accent bold"), self._handle, *self._status]
        if self._reasoning:
            label = "thinking…" if self._finish is None and not self._text else "reasoning"
            head += [Span("  "), Span(self._arrow + label, "muted", FOLD)]
        head += self._links(self._offers)
        return Line(clip(head, width))

    def _flow_of_reasoning(self, width: int) -> Flow:
        if self._thoughts is None or self._thoughts.width != width:
            self._thoughts = Flow(width, "muted italic", RAIL)
            self._thoughts_fed = 0
        self._thoughts.feed("".join(self._reasoning[self._thoughts_fed :]))
        self._thoughts_fed = len(self._reasoning)
        return self._thoughts

    def _flow_of_text(self, width: int) -> Flow:
        if self._flow is None or self._flow.width != width:
            self._flow = Flow(width)
            self._fed = 0
        if self._fed < len(self._text):
            self._flow.feed("".join(self._text[self._fed :]))
            self._fed = len(self._text)
        while self.sought and self._flow.deferred:  # a match is known by its line, which must then stay put
            self._flow.finish(self._flow.deferred[-1])
        return self._flow

    def _why_unfinished(self, width: int) -> list[Line]:
        if self._finish is None or self._finish not in _UNFINISHED:
            return []
        spans = [Span(f"Incomplete: {_UNFINISHED[self._finish]}", "warning")]
        if self._can_continue:
            spans += link("continue", "continue")
        return wrap(spans, width, (Span("▲ ", "warning"),))

    def finish(self, first: int, last: int, *, upwards: bool = False) -> int | None:
        deferred = [(top, flow, stretch) for top, flow in self._shown for stretch in flow.deferred]
        for top, flow, stretch in reversed(deferred) if upwards else deferred:
            if top + stretch.start < last and top + stretch.end > first:
                flow.finish(stretch)
                self.redraw()
                return top + stretch.start
        return None
