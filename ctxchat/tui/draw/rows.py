"""Draws the rows that stand between the messages: asides, cuts, recalled passages, notices and the welcome."""

import time
from collections.abc import Sequence
from typing import assert_never

from ctxchat.core.describe import cut_details, cut_items, cut_line, cut_summary
from ctxchat.core.entry import Aside, Compaction, Cut, Drop, Insert, Restore, Rewrite, Shrink
from ctxchat.core.event import AsideUnderWay
from ctxchat.core.handles import handle
from ctxchat.core.recall import Hit
from ctxchat.core.session import SessionInfo
from ctxchat.core.text import one_line, plural
from ctxchat.tui.draw.line import BLANK, Line, Span, cells, clip, hang, indent, link, say, spread
from ctxchat.tui.draw.markdown import markdown_lines
from ctxchat.tui.draw.row import FOLD, RAIL, Row, start_of, verb_of

_MOST_QUESTION_LINES = 6
_MOST_PASSAGE_LINES = 12


def cut_ink(cut: Cut) -> str:
    """Return the colour that the panel's map has for what this cut leaves."""
    match cut:
        case Compaction(strategy="offload") | Shrink(action="offload"):
            return "chart-offloaded"
        case Compaction(strategy="window") | Shrink():
            return "chart-cleared"
        case Compaction() | Rewrite():
            return "part-summary"
        case Drop():
            return "chart-dropped"
        case Restore():
            return "part-messages"
        case _:
            assert_never(cut)


class AsideRow(Row):
    def __init__(self, aside: Aside | AsideUnderWay) -> None:
        super().__init__(height=4)
        self._aside = aside

    def follow(self, aside: AsideUnderWay) -> None:
        self._aside = aside
        self.redraw()

    @property
    def text(self) -> str:
        return self._aside.answer

    @property
    def actions(self) -> tuple[str, ...]:
        return ("copy",)

    def draw(self, width: int) -> Sequence[Line]:
        title = [Span("btw", "accent bold"), Span(" · not in the context · ", "muted")]
        question, _ = start_of(self._aside.question, _MOST_QUESTION_LINES)
        asked = say(question, width - 2, "italic")
        if isinstance(self._aside, AsideUnderWay):
            title.append(Span(one_line(self._aside.remark, width) or "answering…", "muted"))
        else:
            title.append(Span("copy", "primary underline", "copy"))
            if names := [each.name for each in self._aside.attachments] + ["image"] * len(self._aside.images):
                asked = [*asked, *say(f"+ {', '.join(names)}", width - 2, "muted")]
        return [Line(clip(title, width)), *indent(RAIL, [*asked, BLANK, *markdown_lines(self.text, width - 2)])]


class CutRow(Row):
    def __init__(self, cut: Cut) -> None:
        super().__init__()
        self.entry_id = cut.id
        self._cut = cut

    @property
    def text(self) -> str:
        return cut_line(self._cut)

    @property
    def actions(self) -> tuple[str, ...]:
        name = handle(self._cut.id)
        return (FOLD, f"open {name}", f"undo {name}") if self.status == "live" else (FOLD, f"open {name}")

    def draw(self, width: int) -> Sequence[Line]:
        ink = cut_ink(self._cut)
        links = list(self._status)
        for action in self.actions[1:]:
            links += link(verb_of(action), action)
        title = clip([Span(self._arrow + cut_line(self._cut), ink, FOLD)], width - cells(links) - 6)
        rule = Span(" " + "─" * (width - cells([*title, *links]) - 4), "border")
        lines = [Line((*title, *links, rule), (Span("── ", "border"),))]
        if self.unfolded:
            body = [line for detail in cut_details(self._cut) for line in say(detail, width - 5, "muted")]
            if summary := cut_summary(self._cut):
                if body:
                    body.append(BLANK)
                body += markdown_lines(summary, width - 5)
            lines += indent(Span("   │ ", "border"), body)
        elif named := " · ".join(cut_items(self._cut)):
            lines.append(Line(clip([Span(named, "muted", FOLD)], width - 5), (Span("     "),)))
        return lines


class RecallRow(Row):
    """Shows what automatic recall put into a turn's requests."""

    def __init__(self, recalled: Insert) -> None:
        super().__init__()
        self.recalled = recalled

    @property
    def text(self) -> str:
        return f"recalled {plural(len(self.recalled.hits), 'passage')}"

    @property
    def actions(self) -> tuple[str, ...]:
        return (FOLD,)

    def draw(self, width: int) -> Sequence[Line]:
        size = Span(f" · {plural(self.recalled.tokens, 'token')}", "muted")
        lines = [Line(clip([Span(self._arrow + self.text, "part-recalled", FOLD), size], width))]
        if self.unfolded:
            for hit in self.recalled.hits:
                lines += indent(RAIL, hit_lines(hit, _MOST_PASSAGE_LINES, width - 2))
        return lines


def hit_lines(hit: Hit, most: int, width: int) -> list[Line]:
    """Draw a line that says where a passage is from, and then at most `most` lines of it."""
    when = time.strftime(" · %Y-%m-%d %H:%M", time.localtime(hit.time)) if hit.time else ""
    about = [Span(f"{hit.handle} {one_line(hit.label or hit.who, 40)}", "part-recalled")]
    if hit.standing:
        about.append(Span(f" · {hit.standing}", "warning" if hit.dropped else "success"))
    if hit.source and hit.source.title:
        about.append(Span(f" · {one_line(hit.source.title, 32)}"))
    about.append(Span(when, "muted"))
    if hit.note:
        about.append(Span(f" · {hit.note}", "warning"))
    passage = one_line(hit.shown or hit.text, most * (width - 8))
    return [Line(clip(about, width)), *say(passage, width)[:most]]


class NoticeRow(Row):
    def __init__(self, text: str, *, failure: bool = False) -> None:
        super().__init__()
        self._text = text.strip("\n")
        self._failure = failure

    @property
    def text(self) -> str:
        return self._text

    def draw(self, width: int) -> Sequence[Line]:
        if self._failure:
            return hang(Span("✗ ", "error bold"), say(self._text, width - 2, "error"))
        return hang(Span("• ", "primary"), say(self._text, width - 2, "muted"))


class OfferRow(Row):
    """Offers to go on with another program's conversation."""

    def __init__(self, left_off: SessionInfo) -> None:
        super().__init__(height=3)
        self._left_off = left_off

    @property
    def actions(self) -> tuple[str, ...]:
        return ("continue",)

    def draw(self, width: int) -> Sequence[Line]:
        left_off = self._left_off
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(left_off.updated))
        heading = [Span(f"{left_off.imported_from} left off here", "bold"), Span(f" · {when}", "muted")]
        size = Span(f" · {plural(left_off.messages, 'message')}", "muted")
        title = clip([Span(left_off.title or "Untitled")], width - 2 - cells([size]))
        way = [Span("Enter", "primary"), Span(" "), Span("goes on with it", "primary underline", "continue")]
        way.append(Span(", or type to begin anew", "muted"))
        lines = [Line(clip(spans, width - 2)) for spans in (heading, [*title, size], way)]
        return indent(Span("▎ ", "accent"), lines)


class WelcomeRow(Row):
    """Greets the user in an empty session."""

    _TIPS = (
        ("Enter", "sends; Ctrl+J starts a new line"),
        ("/", "lists the commands"),
        ("@", "attaches a file or an image"),
        ("/compact", "summarises older messages; /undo reverses it"),
        ("F2", "shows exactly what the model will get"),
        ("F3", "opens an earlier session"),
        ("F1", "shows what matters most, and every key"),
    )

    def draw(self, width: int) -> Sequence[Line]:
        parts = {"system": 2, "tools": 3, "ledger": 2, "summary": 4, "messages": 11, "results": 7}
        bar = (Span("▆" * size, f"part-{part}") for part, size in parts.items())
        lines = [BLANK, Line((Span("ctx", "primary bold"), Span("chat", "bold")))]
        lines += [Line(clip([*bar, Span("▆" * 17, "border")], width)), BLANK]
        lines += [*say("A chat that never has to end, where you see what the model sees.", width), BLANK]
        lines += [spread([Span(f"{key:<10}", "primary"), Span(text, "muted")], [], width) for key, text in self._TIPS]
        return lines
