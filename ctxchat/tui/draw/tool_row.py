"""Draws the row of a tool call, which is waiting, running, or has its result."""

import json
from collections.abc import Sequence

from ctxchat.core.entry import Result, WebPage
from ctxchat.core.event import Running
from ctxchat.core.handles import handle
from ctxchat.core.labels import call_subject
from ctxchat.core.message import ToolCall
from ctxchat.core.tasks import Task, tasks_in
from ctxchat.core.text import clock, one_line, plural, printable
from ctxchat.core.tool import SILENT_SUCCESS
from ctxchat.core.traits import command_of, text_argument, traits_of
from ctxchat.tui.draw.code import code_lines, highlight
from ctxchat.tui.draw.diff import UnfoldedDiff, folded_diff
from ctxchat.tui.draw.line import Line, Span, browse, cells, clip, indent, link, say, wrap
from ctxchat.tui.draw.row import FOLD, RAIL, Row, start_of
from ctxchat.tui.draw.tasks import task_count, task_lines

_GLIMPSE = 5  # lines of output in a folded row
_DIFF_GLIMPSE = 12  # lines of a diff, or tasks, in a folded row
_UNFOLDED = 40  # lines of output in an unfolded row
_UNFOLDED_UNSTORED = 1000  # the same for output that is not in the log, and so cannot be opened
_ARGUMENT_LINES = 10
_TAIL = 2000  # characters at the end of a command's output, from which its glimpse is taken
_FAILURE_WORDS = {"changed": "not written"}  # Beside an edit, the name of this error would say that it was made.


class ToolRow(Row):
    def __init__(self, call: ToolCall, result: Result | None = None, remark: str = "") -> None:
        super().__init__()
        self.call = call
        self._result = result
        self._remark = remark
        self._arguments = call.parsed()
        self.entry_id = result.id if result else 0
        self.messages = (self.entry_id,) if self.entry_id else ()
        self._running: Running | None = None
        self._waiting = False
        self._diff = UnfoldedDiff(result.diff.text, self._path) if result and result.diff else None

    def progress(self, running: Running | None) -> None:
        """Show how far the call has come. `running` is None while it waits for the user's consent."""
        self._running = running
        self._waiting = running is None
        self.redraw()

    @property
    def actions(self) -> tuple[str, ...]:
        return (FOLD, *filter(None, [self._open, *(browse(page.url) for page in self._pages)]))

    @property
    def _open(self) -> str:
        return f"open {handle(self.entry_id)}" if self.entry_id and self.unfolded else ""

    @property
    def _pages(self) -> tuple[WebPage, ...]:
        return self._result.pages if self._result else ()

    def draw(self, width: int) -> Sequence[Line]:
        name = Span(self._arrow + one_line(self.call.name, 40), "part-results", FOLD)
        outcome = [Span(" · ", "muted"), *self._outcome(), *self._status]
        if self.entry_id:
            outcome += [Span(" ·", "pad muted"), self._handle]
        if self._open:
            outcome += link("open", self._open)
        subject = Span("" if self._tasks else f" {call_subject(self.call, self._result)}".rstrip())
        title = Line(clip([name, *clip([subject], width - cells([name, *outcome])), *outcome], width))
        body = self._body(width - 2) if self.unfolded else self._glimpse(width - 2)
        return [title, *indent(RAIL, [*(_page_line(page, width - 2) for page in self._pages), *body])]

    def finish(self, first: int, last: int, *, upwards: bool = False) -> int | None:
        start = self._diff.reveal(first - 1, last - 1) if self._diff and self.unfolded else None  # below the title
        if start is None:
            return None
        self.redraw()
        return start + 1

    @property
    def _tasks(self) -> list[Task]:
        if not (self._result and self._result.success):
            return []
        return tasks_in(text_argument(self.call, traits_of(self.call.name).tasks_argument))

    @property
    def _path(self) -> str:
        return text_argument(self.call, traits_of(self.call.name).path_argument)

    @property
    def _output(self) -> str:
        """Return the result without its first line, where that is ours and tells of a job or an exit status."""
        result = self._result
        if result is None or result.text == SILENT_SUCCESS:
            return ""
        text = result.text.partition("\n")[2] if result.job or result.exit_status else result.text
        return text.rstrip("\n")

    @property
    def _exit(self) -> int:
        return (self._result.exit_status or 0) if self._result else 0

    def _outcome(self) -> list[Span]:
        result = self._result
        if result is None:
            return [self._progress_note()]
        if not result.success:
            kind = result.why_failed.kind
            words = _FAILURE_WORDS.get(kind, kind.replace("_", " "))
            return [Span(f"✗ {one_line(words, 20)}", "error")]
        if result.diff:
            return [Span(f"+{result.diff.added:,}", "success"), Span(f" −{result.diff.removed:,}", "error")]
        if tasks := self._tasks:
            return [Span(f"{task_count(tasks)} done", "muted")]
        facts = []
        if job := result.job:
            facts.append(f"job {job.job}" if job.running else f"job {job.job}, ended")
        facts.append(self._size(result))
        if result.seconds >= 1:
            facts.append(clock(result.seconds))
        if self._remark:
            facts.append(self._remark)
        failure = [Span(f"exit {self._exit}", "error bold"), Span(" · ", "muted")] if self._exit else []
        return [*failure, Span(" · ".join(facts), "muted")]

    def _size(self, result: Result) -> str:
        if len(result.pages) > 1:
            return plural(len(result.pages), "page")
        if result.file and result.file.lines:
            first, last = result.file.lines
            return plural(last - first + 1, "line")
        return plural(self._output.count("\n") + 1, "line") if self._output else "no output"

    def _progress_note(self) -> Span:
        if self._remark:
            return Span(self._remark, "warning")
        if self._waiting:
            return Span("waiting", "warning")
        if self._running and self._running.seconds >= 1:
            return Span(f"running… {clock(self._running.seconds)}", "muted")
        return Span("running…", "muted")

    def _glimpse(self, width: int) -> list[Line]:
        """Draw what is worth seeing while the row is folded."""
        if self._result and self._result.diff:
            lines, more = folded_diff(self._result.diff.text, self._path, width, _DIFF_GLIMPSE)
            if more:
                lines.append(Line((Span(more, "muted", FOLD),)))
            return lines
        if self._tasks:
            return task_lines(self._tasks, width, _DIFF_GLIMPSE)
        if self._result and not self._result.success and self._result.why_failed.kind == "not_found":
            sentence = self._result.why_failed.sentence  # tells whether the file is missing, or a text in it
            return say(one_line(sentence, width), width, "muted")[:1]
        if self._running:
            return _last_lines(self._running.output, _GLIMPSE, width)
        if self._exit:
            return _last_lines(self._output[-_TAIL:], _GLIMPSE, width)
        if self._result and self._result.success and (self._result.job or command_of(self.call)):
            return _last_lines(self._output[-_TAIL:], 1, width)
        return []

    def _body(self, width: int) -> list[Line]:
        """Draw what the unfolded row shows: a diff, or else the arguments and then the output."""
        if self._diff:
            return self._diff.lines(width, whole=bool(self.sought)) + self._excerpts(self.call.arguments, width)
        command = command_of(self.call)
        asked = self.call.arguments if self._arguments is None else json.dumps(self._arguments, ensure_ascii=False)
        language = "bash" if command else "json"
        asked = command or asked
        shown, more = start_of(asked, _ARGUMENT_LINES)
        body: list[Line] = []
        if self._result is None or self.entry_id:  # else the user has just typed the command
            body += wrap(highlight(f"{shown} {more}".rstrip(), language), width)
        body += self._excerpts(asked[len(shown) :], width)
        if self._result is None:
            return body + _last_lines(self._running.output if self._running else "", _UNFOLDED, width)
        text, more = start_of(self._result.text, _UNFOLDED if self.entry_id else _UNFOLDED_UNSTORED)
        body += code_lines(text, "text", width)
        if more:
            body.append(Line((Span(more, "muted", self._open or FOLD),)))
        return body + self._excerpts(self._result.text[len(text) :], width)


def _page_line(page: WebPage, width: int) -> Line:
    """Draw a link to a source. A page chooses its own title, so some of the room is kept for its address."""
    action = browse(page.url)
    address = page.url.partition("://")[2] or page.url
    if not page.title:
        return Line(clip([Span(address, "primary underline", action)], width))
    title = clip([Span(page.title, "primary underline", action)], width // 2)
    return Line(clip([*title, Span(" · ", "muted"), Span(address, "muted", action)], width))


def _last_lines(output: str, count: int, width: int) -> list[Line]:
    if not output.strip():
        return []
    # A progress bar writes its line again after each carriage return.
    rows = [row.rstrip("\r").rpartition("\r")[2] for row in output.rstrip().split("\n")[-count:]]
    return [Line(clip([Span(printable(row).expandtabs(4), "muted")], width)) for row in rows]
