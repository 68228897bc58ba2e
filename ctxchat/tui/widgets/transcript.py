"""Shows the conversation: turns entries and events into rows, and loads older ones as the user scrolls up.

Going to a message far back loads only the rows around it. A *gap* stands for those that were passed over, and is filled
a page at a time when the user scrolls near it.
"""

from collections.abc import Sequence

from textual import events
from textual.message import Message

from ctxchat.api.client import Client
from ctxchat.core.entry import Aside, Assistant, Cut, Edit, Entry, Insert, Result, Undo, User
from ctxchat.core.event import AsideUnderWay, Running
from ctxchat.core.message import ToolCall
from ctxchat.core.model import Delta
from ctxchat.core.report import ShellRan
from ctxchat.core.session import SessionInfo
from ctxchat.tui.draw.block import Block
from ctxchat.tui.draw.line import Line
from ctxchat.tui.draw.message_rows import MessageRow, ReplyRow, UserRow
from ctxchat.tui.draw.row import FOLD, SELECT, Row
from ctxchat.tui.draw.rows import AsideRow, CutRow, NoticeRow, OfferRow, RecallRow, WelcomeRow
from ctxchat.tui.draw.tool_row import ToolRow
from ctxchat.tui.widgets.matches import Matches
from ctxchat.tui.widgets.pager import Pager
from ctxchat.tui.widgets.sheet import Chosen

PAGE = 60  # entries that are loaded at a time
_SCROLL_STEP = 3  # lines that an arrow key scrolls where there is no further row


class _Gap(Block):
    """Stands for the entries with these ids, which have no rows yet."""

    def __init__(self, ids: range) -> None:
        super().__init__()
        self.ids = ids

    def draw(self, width: int) -> Sequence[Line]:
        return [Line()]


class TranscriptPager(Pager, can_focus=True):
    """Holds a row for each entry on show. Hearing of a change only alters the rows, which are laid out once a frame."""

    FOLLOWS = True

    class Tabbed(Message):
        """The user wants to go on to whatever comes after the rows."""

    class Left(Message):
        """The user is done with the rows, and may have begun to type."""

        def __init__(self, typed: str = "") -> None:
            super().__init__()
            self.typed = typed

    def __init__(self, client: Client) -> None:
        super().__init__()
        self._client = client
        self._oldest: int | None = None  # None when there is nothing older
        self._gaps: list[_Gap] = []
        self._reply: ReplyRow | None = None
        self._calls: list[ToolRow] = []
        self._asides: dict[str, AsideRow] = {}  # those that are being answered, which stay below all other rows
        self._welcome = WelcomeRow()
        self._offer: OfferRow | None = None
        self._hovered: Block | None = None
        self._latest: ReplyRow | None = None
        self.matches = Matches(self)

    def load(self) -> None:
        self._reply = None
        self._calls = []
        self._asides = {}
        self.matches.forget_row()
        self._gaps = []
        self._offer = None
        self.show(self._page(None) or [self._welcome])
        self._mark_latest()

    def _mark_latest(self) -> None:
        """Tell the last message, if it is a reply, that it alone can be retried or continued."""
        last = next((row for row in reversed(self.blocks) if isinstance(row, MessageRow | ToolRow)), None)
        for row in (self._latest, last):
            if isinstance(row, ReplyRow):
                row.latest = row is last
                row.redraw()
        self._latest = last if isinstance(last, ReplyRow) else None

    def earlier(self) -> Sequence[Block]:
        return () if self._oldest is None else self._page(self._oldest)

    def _page(self, before: int | None) -> list[Row]:
        entries = self._client.history.shown(before, PAGE)
        self._oldest = entries[0].id if len(entries) == PAGE else None
        return self._rows(entries, self._oldest or 0, before)

    def _rows(self, entries: Sequence[Entry], first: int, before: int | None) -> list[Row]:
        """Return the rows of these entries, and of what was recalled from the id `first` up to `before`."""
        recalls = self._client.history.recalls(first, before)
        rows: list[Row] = []
        cut_off = _calls_without_result(entries, reach_the_end=before is None)
        for entry in sorted([*entries, *recalls], key=lambda each: each.id):
            unanswered = (ToolRow(call, remark="no result") for call in cut_off.get(entry.id, ()))
            for row in filter(None, [self._row(entry), *unanswered]):
                self._show_status(row)
                row.spaced = _spaced(rows[-1] if rows else None, row)
                rows.append(row)
        return rows

    def _row(self, entry: Entry, reply: ReplyRow | None = None) -> Row | None:
        """Return the entry's row, if it has one. A reply that was streamed keeps the row that it has."""
        match entry:
            case User():
                return UserRow(entry)
            case Assistant() if entry.text.strip() or entry.reasoning or entry.finish != "done" or not entry.calls:
                reply = reply or ReplyRow()
                reply.complete(entry)
                return reply
            case Result():
                asker = self._client.history.entry(entry.reply)
                calls = asker.calls[entry.index :] if isinstance(asker, Assistant) else ()
                return ToolRow(calls[0] if calls else ToolCall("", entry.name, ""), entry)
            case Aside():
                return AsideRow(entry)
            case Insert() if self._client.history.is_first_recall(entry):
                return RecallRow(entry)
        return CutRow(entry) if isinstance(entry, Cut) else None

    def log_entry(self, entry: Entry) -> None:
        if self._offer:  # it holds only for an empty session
            self._remove(self._offer)
            self._offer = None
        row = self._row(entry, self._reply)
        if isinstance(entry, Assistant) and row is self._reply:
            self._reply = None
            self._mark_latest()
            return
        if isinstance(entry, Assistant):
            self.drop_reply()
        if isinstance(row, ToolRow):
            self._finish_call(row)
        elif row:
            self._add(row)
        self._mark_latest()
        is_recalled_again = isinstance(entry, Insert) and entry.hits and row is None
        if isinstance(entry, Edit | Undo) or is_recalled_again:
            for block in self.blocks:
                if isinstance(block, Row):
                    self._show_status(block)

    def _show_status(self, row: Row) -> None:
        history = self._client.history
        if isinstance(row, RecallRow):
            row.set_status("live" if history.is_still_recalled(row.recalled) else "cleared", "")
        elif row.entry_id:
            row.set_status(history.status(row.entry_id), history.status_word(row.entry_id))

    @property
    def has_reply(self) -> bool:
        """Return whether a reply has begun to stream."""
        return self._reply is not None

    def stream(self, delta: Delta) -> None:
        if self._reply is None and (delta.text.strip() or delta.reasoning):
            self._reply = ReplyRow()
            self._add(self._reply)
        if self._reply is not None:
            self._reply.extend(delta.text, delta.reasoning)

    def drop_reply(self) -> None:
        if self._reply is not None:
            self._remove(self._reply)
            self._reply = None

    def follow_aside(self, aside: AsideUnderWay) -> None:
        row = self._asides.get(aside.key)
        if row is None and not aside.over:
            row = AsideRow(aside)
            self._add(row)
            self._asides[aside.key] = row
        elif row and aside.over:
            del self._asides[aside.key]
            self._remove(row)
        elif row:
            row.follow(aside)

    def start_call(self, call: ToolCall) -> None:
        self._calls.append(ToolRow(call))
        self._add(self._calls[-1])

    def follow_call(self, call: ToolCall, running: Running | None) -> None:
        if row := next((each for each in self._calls if each.call == call), None):
            row.progress(running)

    def shell_ran(self, ran: ShellRan) -> None:
        row = ToolRow(ran.call, ran.result, "attached for the model" if ran.attached else "")
        row.unfolded = True
        self._finish_call(row)

    def _finish_call(self, row: ToolRow) -> None:
        if (running := next((each for each in self._calls if each.call.id == row.call.id), None)) is None:
            self._add(row)
            return
        self._calls.remove(running)
        row.unfolded = row.unfolded or running.unfolded
        row.spaced = running.spaced
        self.blocks[self.blocks.index(running)] = row
        if self.cursor is running:
            self.cursor = row

    def end_turn(self) -> None:
        """Remove the rows of whatever did not reach the log, which is no part of the conversation."""
        self.drop_reply()
        while self._calls:
            self._remove(self._calls.pop())

    def tell(self, text: str, *, failure: bool = False) -> None:
        self._add(NoticeRow(text, failure=failure))

    def offer(self, left_off: SessionInfo) -> None:
        self._offer = OfferRow(left_off)
        self._add(self._offer)

    @property
    def has_offer(self) -> bool:
        return self._offer is not None

    def go_to(self, entry_id: int) -> None:
        """Scroll to a message, or to the nearest row after one that has no row of its own."""
        if row := self.row_of(entry_id):
            self._hold_at(self.blocks.index(row), 0)
            self.point_at(row)
        else:
            self.scroll_by_key("end")

    def row_of(self, entry_id: int) -> Row | None:
        """Return the entry's row or the nearest after it, which is loaded if need be."""
        if self._oldest is not None and self._oldest > entry_id:
            self._gaps.append(_Gap(range(self._oldest)))
            self.prepend(self._gaps[-1:])
            self._oldest = None
        for block in self.blocks:
            if isinstance(block, Row) and block.entry_id >= entry_id:
                return block
            if isinstance(block, _Gap) and block.ids.stop > entry_id:
                self._fill(block, max(entry_id, block.ids.start))
                return self.row_of(entry_id)
        return None

    def lay_out(self) -> None:
        super().lay_out()
        while self.size.height and self._fill_a_gap_nearby():
            super().lay_out()

    def _fill_a_gap_nearby(self) -> bool:
        """Load a page at the near end of a gap that could come into view, and return whether there was one."""
        for gap in self._gaps:
            distance = self.blocks.index(gap) - self._anchor[0]
            if abs(distance) <= 2 * self.size.height:
                self._fill(gap, gap.ids.start if distance >= 0 else max(gap.ids.stop - PAGE, gap.ids.start))
                return True
        return False

    def _fill(self, gap: _Gap, start: int) -> None:
        """Give rows to a page of the gap's entries, from this id on. What is left on either side is a gap again."""
        stop = min(start + PAGE, gap.ids.stop)
        entries = [entry for entry in self._client.history.shown(stop, PAGE) if entry.id >= start]
        rows = self._rows(entries, start, stop)
        before = [_Gap(range(gap.ids.start, start))] if gap.ids.start < start else []
        after = [_Gap(range(stop, gap.ids.stop))] if stop < gap.ids.stop else []
        self._gaps.remove(gap)
        self._gaps += [*before, *after]
        self.replace(gap, [*before, *rows, *after])

    def _pick_up_to(self, block: Block | None) -> None:
        """Selecting all between two rows takes in those that are not loaded yet."""
        while gap := self._gap_among({block, *self.picked}):
            self._fill(gap, gap.ids.start)
        super()._pick_up_to(block)
        self.lay_out()

    def _gap_among(self, blocks: set[Block | None]) -> _Gap | None:
        places = [at for at, block in enumerate(self.blocks) if block in blocks]
        return next((gap for gap in self._gaps if places[0] < self.blocks.index(gap) < places[-1]), None)

    def marked(self, block: Block | None, number: int, line: Line) -> Line:
        return self.matches.marked(block, number, line)

    def within_cursor(self, line: Line) -> Line:
        return self._with_choice(line)

    def point_at(self, block: Block | None) -> None:
        self._light(block, self._hovered)
        super().point_at(block)

    def _light(self, cursor: Block | None, hovered: Block | None) -> None:
        for row in (self.cursor, self._hovered, cursor, hovered):
            if isinstance(row, MessageRow):
                row.light(row in (cursor, hovered))
        self._hovered = hovered
        self.refresh()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        at = event.get_content_offset(self)
        block = None if at is None else self._line_at(at.y).block
        if block is not self._hovered:
            self._light(self.cursor, block)

    def on_leave(self) -> None:
        self._light(self.cursor, None)

    def _add(self, row: Row) -> None:
        if isinstance(row, UserRow) and self.blocks[:1] == [self._welcome]:
            del self.blocks[0]
        place = len(self.blocks) - len(self._asides)
        row.spaced = _spaced(self.blocks[place - 1] if place else None, row)
        self.blocks.insert(place, row)

    def _remove(self, row: Row) -> None:
        self.blocks.remove(row)
        if self.cursor is row:
            self.cursor = None

    def choose(self, block: Block, action: str) -> None:
        if action == FOLD and isinstance(block, Row):
            block.fold()
            self.following = False  # the row's title stays where the user found it
            self.reveal(block)
        elif action == "copy":
            self.app.copy_to_clipboard(block.text)
        elif action == SELECT:
            self.pick([block], on=block not in self.picked)
        elif action.startswith("code ") and isinstance(block, ReplyRow):
            self.app.copy_to_clipboard(block.code[int(action.split()[1])])
        else:
            super().choose(block, action)

    def on_pager_picked(self) -> None:
        if self.picked:  # by mouse, perhaps, and the keys that follow are for the selection
            self.focus()

    def on_blur(self) -> None:
        if self.screen.focused is not self:
            self.point_at(None)
            self.pick(self.picked, on=False)

    def on_key(self, event: events.Key) -> None:
        match event.key:
            case key if self.pick_by_key(key):
                pass
            case "escape" if self.picked:
                self.pick(self.picked, on=False)
            case _ if self.picked and event.is_printable:
                self.post_message(Chosen(f"key {event.character}"))
            case "up" | "down":
                step = 1 if event.key == "down" else -1
                if not self.move_cursor(step):
                    self.scroll_lines(step * _SCROLL_STEP)
            case "left" | "right":
                self.move_choice(1 if event.key == "right" else -1)
            case "enter" if self.cursor is not None:
                self.choose(self.cursor, self.action)
            case "tab":
                self.post_message(self.Tabbed())
            case "escape" | "shift+tab" | "enter":
                self.post_message(self.Left())
            case _ if event.is_printable:
                self.post_message(self.Left(event.character or ""))
            case key if not self.scroll_by_key(key):
                return
        event.stop()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self.post_message(self.Left(event.text))


def _calls_without_result(entries: Sequence[Entry], *, reach_the_end: bool) -> dict[int, list[ToolCall]]:
    """Return, by reply, the calls during which ctxchat or another program was stopped."""
    answered = {(each.reply, each.index) for each in entries if isinstance(each, Result)}
    replies = [each for each in entries if isinstance(each, Assistant)]
    if not reach_the_end:
        replies = replies[:-1]  # the last one's results may be on the next page
    return {
        reply.id: [call for index, call in enumerate(reply.calls) if (reply.id, index) not in answered]
        for reply in replies
    }


def _spaced(above: Block | None, row: Row) -> bool:
    """Return whether a blank line goes above the row. Tool calls stand close together, and so do cuts."""
    return not (isinstance(row, ToolRow | CutRow) and type(above) is type(row))
