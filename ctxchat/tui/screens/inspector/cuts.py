"""Lists every cut from the latest, with the request's size before and after, the price, and a key to undo it."""

from functools import partial
from itertools import islice

from ctxchat.api.client import Client
from ctxchat.core.describe import cut_details, cut_line, cut_name
from ctxchat.core.entry import Compaction, Cut, DropInserts, can_be_undone
from ctxchat.core.handles import handle
from ctxchat.core.text import dollars, plural, short_count
from ctxchat.tui.draw.block import Block, remark_block
from ctxchat.tui.draw.line import Line, Span, spread
from ctxchat.tui.screens.inspector.item import Action, Item, Listing, blank, when

_SIZE_WIDTH = len("20.5k")
_PRICE_WIDTH = len("$0.0012")


def cuts_listing(client: Client, most: int) -> Listing:
    """List the latest cuts, up to this many."""
    cuts = list(islice(client.history.all_cuts(), most + 1))
    priced = any(map(_price, cuts))
    rows: list[Item | Block] = []
    built_on_it = 0  # the later compactions in force, which an undo of an earlier one takes with it
    for cut in cuts[:most]:
        in_force = client.history.branch.in_force(cut)
        takes_the_oldest = isinstance(cut, Compaction) and not cut.in_place
        rows.append(_item(cut, built_on_it if takes_the_oldest else 0, in_force=in_force, priced=priced))
        if takes_the_oldest and in_force:
            built_on_it += 1
    if not rows:
        rows.append(remark_block("Nothing has been cut yet, so the model sees the whole conversation."))
    about = "Every cut, newest first, with the request's tokens before and after."
    return Listing(about, rows, has_more=len(cuts) > most)


def _item(cut: Cut | DropInserts, built_on_it: int, *, in_force: bool, priced: bool) -> Item:
    name = handle(cut.id)
    warning = f"That also undoes {plural(built_on_it, 'later cut')} built on it." if built_on_it else ""
    undo = Action("u", "undo", f"/undo {name}", warning)
    lines = [_account(cut, in_force=in_force), *(cut_details(cut) if isinstance(cut, Cut) else ())]
    return Item(
        key=name,
        draw=partial(_draw, cut, in_force=in_force, priced=priced),
        title=f"{name} {cut_name(cut)}",
        text="\n".join([cut_line(cut), *lines]),
        detail=partial(_detail, lines),
        original=name if isinstance(cut, Cut) else "",
        actions=(undo,) if in_force and can_be_undone(cut) else (),
    )


def _price(cut: Cut | DropInserts) -> str:
    return dollars(cut.bill.cost) if isinstance(cut, Compaction) and cut.bill else ""


def _account(cut: Cut | DropInserts, *, in_force: bool) -> str:
    """Say who made a cut, and what came of it."""
    automatic = not cut.chosen if isinstance(cut, DropInserts) else cut.automatic
    sentences = ["It was made automatically." if automatic else "It was asked for."]
    if cut.before or cut.after:
        sentences.append(f"The request went from {cut.before:,} to {cut.after:,} tokens.")
    if not in_force:
        sentences.append("It has been undone.")
    elif isinstance(cut, DropInserts) and automatic:
        sentences.append("It needs no undo, since a passage is recalled again when a message calls for it.")
    return " ".join(sentences)


def _detail(lines: list[str]) -> list[Block]:
    account, *details = lines
    return [remark_block(account), blank(), *(remark_block(detail, "") for detail in details)]


def _draw(cut: Cut | DropInserts, width: int, *, in_force: bool, priced: bool) -> list[Line]:
    left = [Span(f"{when(cut.time)}  ", "muted"), Span(cut_name(cut), "" if in_force else "muted strike")]
    right = []
    if not in_force:
        right.append(Span("undone", "muted"))
    elif cut.before or cut.after:
        right.append(Span(f" {short_count(cut.before)} → {short_count(cut.after):>{_SIZE_WIDTH}}"))
    if priced:
        right.append(Span(f" {_price(cut):>{_PRICE_WIDTH}}", "muted"))
    return [spread(left, right, width)]
