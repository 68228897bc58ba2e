"""Lists the summary: the goal, and then the records from the newest, each with the messages that it replaced."""

from functools import partial
from itertools import islice

from ctxchat.api.client import Client, SummaryRecord
from ctxchat.core.entry import Assistant, Message, Result, User
from ctxchat.core.handles import handle
from ctxchat.core.labels import message_label
from ctxchat.core.text import one_line
from ctxchat.tui.draw.block import Block, DrawnBlock, markdown_blocks, remark_block
from ctxchat.tui.draw.line import Line, Span, hang, spread, wrap
from ctxchat.tui.screens.inspector.item import Item, Listing, blank, when

_MOST_MESSAGES = 200  # beside one record
_MOST_LINES = 3  # of one of those messages
_LOST_AT_THE_TOP = 4  # details


def summary_listing(client: Client) -> Listing:
    view = client.history.view
    rows: list[Item | Block] = []
    if view.summary.goal:
        rows.append(_goal(view.summary.goal))
    rows += map(_record, client.summary_records())
    if view.summary.added:
        rows.append(_added(view.summary.added))
    if not rows:
        state = "Older messages were cleared, without a summary." if view.compaction else "Nothing is summarised yet."
        rows.append(remark_block(f"{state} /compact writes a summary now."))
    return Listing("What the model reads in place of the summarised messages, newest first.", rows)


def _goal(text: str) -> Item:
    return Item(
        key="now",
        draw=partial(_draw, "Now", text),
        title="The goal, and the steps that are open",
        text=text,
        detail=partial(markdown_blocks, text),
        edit="/summary record:now",
    )


def _added(text: str) -> Item:
    return Item("added", partial(_draw, "Hook", text), "Added by after_compact", text, partial(markdown_blocks, text))


def _record(record: SummaryRecord) -> Item:
    stretch = record.stretch
    said = (line for line in stretch.text.splitlines() if line.strip() and not line.startswith("#"))
    return Item(
        key=stretch.handles,
        draw=partial(_draw, when(stretch.end), stretch.topic or next(said, stretch.handles)),
        title=stretch.topic or "Record",
        text=stretch.text,
        detail=partial(_detail, record),
        replaced=partial(_replaced, record),
        original=stretch.handles,
        edit=f"/summary record:{stretch.handles}",
    )


def _draw(label: str, text: str, width: int) -> list[Line]:
    return [spread([Span(f"{label:<5}  ", "part-summary"), Span(one_line(text, width))], [], width)]


def _detail(record: SummaryRecord) -> list[Block]:
    """The weightiest losses come first, where a low pane shows them too."""
    lost = record.lost()
    blocks = [remark_block(record.stretch.label)]
    if lost:
        blocks.append(remark_block(f"Lost: {', '.join(lost[:_LOST_AT_THE_TOP])}", "warning"))
    blocks += [blank(), *markdown_blocks(record.stretch.text)]
    if others := lost[_LOST_AT_THE_TOP:]:
        blocks += [blank(), remark_block(f"Also lost: {', '.join(others)}", "warning")]
    return blocks


def _replaced(record: SummaryRecord) -> list[Block]:
    messages = list(islice(record.messages(), _MOST_MESSAGES + 1))
    if not messages:
        return [remark_block("Its messages are in the session that this one goes on from.")]
    by_id = {message.id: message for message in messages}
    blocks: list[Block] = []
    for message in messages[:_MOST_MESSAGES]:
        if isinstance(message, Assistant) and not message.text.strip():
            continue  # its results name its calls
        asker = by_id.get(message.reply) if isinstance(message, Result) else None
        dropped = message.id in record.history.branch.dropped
        draw = partial(_draw_message, message, asker, len(handle(messages[-1].id)), dropped)
        blocks.append(DrawnBlock(draw, action=f"open {handle(message.id)}"))
    if len(messages) > _MOST_MESSAGES:
        blocks += [blank(), remark_block("There are more. The key o opens them all.")]
    return blocks


def _draw_message(message: Message, asker: Message | None, handle_width: int, dropped: bool, width: int) -> list[Line]:
    name = Span(f"{handle(message.id):<{handle_width}} ", "muted")
    room = width - len(name.text)
    longest = room * _MOST_LINES - room // 2  # characters, since wrapping wastes some of each line
    spans = [Span("dropped ", "warning")] if dropped else []
    if isinstance(message, Result):
        spans.append(Span(message_label(message, asker), "part-results"))
    elif isinstance(message, User):
        spans += [Span("you ", "part-messages bold"), Span(one_line(message.text or message.whole, longest))]
    else:
        spans.append(Span(one_line(message.text, longest), "muted"))
    return hang(name, wrap(spans, room))
