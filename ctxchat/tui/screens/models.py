"""The dialog that chooses a model."""

from collections.abc import Sequence
from functools import partial

from ctxchat.api.client import Client, Offer
from ctxchat.core.text import short_count
from ctxchat.tui.draw.block import Block, DrawnBlock
from ctxchat.tui.draw.line import Line, Span, say, spread
from ctxchat.tui.screens.pickers import Picker

_MOST_SHOWN = 200


class ModelPicker(Picker):
    """Its answer is the arguments for /model."""

    def __init__(self, client: Client) -> None:
        super().__init__("Model", "Search, or type any litellm name")
        self._note = "Each with its window, and its price for a million tokens in / out."
        self._client = client
        self._listing = client.models()

    def on_mount(self) -> None:
        frame = self.query_one("#frame").styles
        frame.max_width, frame.max_height = 96, 28
        if not self._client.recorded:
            self.run_worker(self._listing.gather(self._renew))

    def _renew(self) -> None:
        """A cursor that the user has moved stays on its model."""
        moved = self._menu.blocks and self._menu.cursor is not self._menu.blocks[0]
        action, blocks = self._menu.action, self.options(self._query or "")
        self._menu.show(blocks)
        if moved and (same := next((block for block in blocks if action in block.actions), None)):
            self._menu.point_at(same)

    def options(self, query: str) -> Sequence[Block]:
        found = self._listing.search(query)
        blocks: list[Block] = [option(each) for each in found[:_MOST_SHOWN]]
        if query and not (found and found[0].name == query):
            typed = DrawnBlock(partial(_typed, query), action=f"pick {query}")
            # A whole name must not lose to a longer one that happens to hold it.
            whole = "/" in query.strip("/") and not (found and found[0].api_base)
            blocks.insert(0 if whole else min(len(blocks), 8), typed)
        if len(found) > _MOST_SHOWN:
            blocks.append(
                DrawnBlock(partial(say, f"and {len(found) - _MOST_SHOWN:,} more; type to narrow", role="muted"))
            )
        if not query:
            blocks.append(DrawnBlock(partial(say, "Type to find those that need a key too", role="muted")))
        return blocks


def option(offer: Offer) -> Block:
    return DrawnBlock(partial(_draw, offer), action=f"pick {offer.arguments}")


def _typed(query: str, width: int) -> list[Line]:
    return [spread([Span(query)], [Span("as typed", "muted")], width)]


def _draw(offer: Offer, width: int) -> list[Line]:
    figures = f" {short_count(offer.window) if offer.window else '':>6} {offer.price:>15}" if width >= 60 else ""
    right = [Span(offer.source, "success"), Span(figures, "muted")]
    return [spread([Span(offer.name)], right, width)]
