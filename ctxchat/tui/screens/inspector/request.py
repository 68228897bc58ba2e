"""Lists the next request, item by item."""

from functools import partial

from ctxchat.api.client import Client
from ctxchat.core.describe import status_word, takes_line
from ctxchat.core.entry import Compaction, Insert, User
from ctxchat.core.gauge import RequestItem
from ctxchat.core.handles import handle
from ctxchat.core.text import one_line, plural, short_count
from ctxchat.tui.draw.block import Block, DrawnBlock, markdown_blocks, remark_block, text_blocks
from ctxchat.tui.draw.line import Line, Span, spread
from ctxchat.tui.draw.rows import hit_lines
from ctxchat.tui.screens.inspector.item import Action, Item, Listing, blank

_WHOLE_PASSAGE = 1000  # lines, which no passage has
_LABEL_WIDTH = len("assistant")  # so that the texts of most messages begin in one column
_OURS = "a note from ctxchat to the model"


def request_listing(client: Client, *, by_size: bool) -> Listing:
    gauge = client.gauge()
    if gauge is None:
        return Listing("The next request is known once the model is ready.", [])
    items = client.inspect()
    if by_size:
        items.sort(key=lambda item: -item.tokens)
    order = "largest first" if by_size else "in order"
    about = f"What the model gets next, {order}. {short_count(gauge.reserve)} tokens are kept for the reply."
    if gauge.cuts_first:
        about += f" First, {takes_line(gauge.cuts_first)}."
    handle_width = max((len(handle(item.entry)) for item in items if item.entry), default=0)
    return Listing(about, [_item(client, item, handle_width) for item in items])


def _item(client: Client, item: RequestItem, handle_width: int) -> Item:
    name = handle(item.entry) if item.entry else ""
    messages: tuple[int, ...] = ()
    actions: tuple[Action, ...] = ()
    if item.recall:
        bringer = handle(item.recall.brought_by) if item.recall.brought_by else ""
        actions = (Action("d", "drop", f"/drop recalled {bringer}".rstrip()),)
    elif item.entry and item.part in ("messages", "results"):
        messages = (item.entry,)
        actions = (Action("f", "offload", f"/offload {name}"),)
        if item.part == "results":
            actions += (Action("c", "clear", f"/clear-tools {name}"),)
    elif item.entry and isinstance(cut := client.history.entry(item.entry), Compaction):
        messages = cut.entries
        if not cut.in_place:
            actions = (Action("r", "undo", f"/undo {name}"), Action("p", "pin", f"/pin {name}"))
    return Item(
        key=f"{item.entry} {item.label} {item.recall.id if item.recall else ''}",
        draw=partial(_draw, item, name.ljust(handle_width)),
        title=" ".join(filter(None, [name, item.label, item.subject])),
        text=item.text,
        detail=partial(_detail, client, item),
        original=name,
        messages=messages,
        actions=actions,
    )


def _draw(item: RequestItem, name: str, width: int) -> list[Line]:
    label = item.label
    if item.recall and item.recall.hits:
        label = f"{plural(len(item.recall.hits), 'passage')} recalled"
    left = [
        Span(f"{name} " if name else "", "muted"),
        Span(one_line(label, width).ljust(_LABEL_WIDTH), f"part-{item.part}"),
    ]
    if item.subject:
        left.append(Span(f"  {item.subject}"))
    if item.status != "cleared":
        left.append(Span("  " + one_line(item.content or _OURS, width), "muted"))
    status = "" if item.status == "live" else f" {status_word(item.status)}"
    return [spread(left, [Span(status, "warning"), Span(f" {item.tokens:>6,}")], width)]


def _detail(client: Client, item: RequestItem) -> list[Block]:
    size = plural(item.tokens, "token")
    if item.recall and item.recall.hits:
        return _recalled(client, item.recall, size)
    if item.status != "live":
        return [
            remark_block(f"{size}, {status_word(item.status)}. The model gets only this:"),
            blank(),
            *text_blocks(item.text),
        ]
    if not item.content:
        return [remark_block(f"{size}. It is {_OURS}:"), blank(), *text_blocks(item.text)]
    is_markdown = item.part == "summary" or item.label == "assistant"
    return [remark_block(size), blank(), *(markdown_blocks if is_markdown else text_blocks)(item.content)]


def _recalled(client: Client, recall: Insert, size: str) -> list[Block]:
    blocks = [remark_block(f"{size}, recalled for your message {handle(recall.brought_by)}:")]
    if isinstance(message := client.history.entry(recall.brought_by), User):
        blocks.append(remark_block(one_line(message.text, 300), "italic"))
    for hit in recall.hits:
        blocks += [blank(), DrawnBlock(partial(hit_lines, hit, _WHOLE_PASSAGE))]
    return blocks
