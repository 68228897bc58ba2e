"""The dialog that chooses a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ctxchat.api.client import Client, Offer, setup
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
        self._at_hand = [Offer(name, "[models]") for name in client.settings.models]
        self._nearby: list[Offer] = []
        self._listed: list[Offer] = []

    def on_mount(self) -> None:
        frame = self.query_one("#frame").styles
        frame.max_width, frame.max_height = 96, 28
        if not self._client.recorded:
            self.run_worker(self._read_table())
            self.run_worker(self._ask_servers())

    async def _read_table(self) -> None:
        self._at_hand, self._listed = await setup.at_hand(self._client.settings), await setup.listed()
        self._renew()

    async def _ask_servers(self) -> None:
        self._nearby = await setup.nearby()
        self._renew()

    def _renew(self) -> None:
        """A cursor that the user has moved stays on its model."""
        moved = self._menu.blocks and self._menu.cursor is not self._menu.blocks[0]
        action, blocks = self._menu.action, self.options(self._query or "")
        self._menu.show(blocks)
        if moved and (same := next((block for block in blocks if action in block.actions), None)):
            self._menu.point_at(same)

    def options(self, query: str) -> Sequence[Block]:
        offers: dict[tuple[str, str | None], Offer] = {}
        for offer in (*self._current(), *self._at_hand, *self._nearby, setup.embedded_offer(), *self._listed):
            offers.setdefault((offer.name, offer.api_base), offer)
        words = query.lower().split()
        found = [each for each in offers.values() if all(word in _searched(each) for word in words)]
        found.sort(key=lambda each: each.name != query)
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
        return blocks

    def _current(self) -> list[Offer]:
        choice, model = self._client.choice, self._client.model
        if not choice.name:
            return []
        offer = Offer(choice.name, "in use", choice.api_base)
        return [replace(offer, window=model.window, prices=model.prices) if model else offer]


def option(offer: Offer) -> Block:
    return DrawnBlock(partial(_draw, offer), action=f"pick {offer.arguments}")


def _searched(offer: Offer) -> str:
    return f"{offer.name} {offer.source}".lower()


def _typed(query: str, width: int) -> list[Line]:
    return [spread([Span(query)], [Span("as typed", "muted")], width)]


def _draw(offer: Offer, width: int) -> list[Line]:
    prices = offer.prices
    price = "" if not prices else f"${_rate(prices.input)} / ${_rate(prices.output)}"
    price = "free" if prices == setup.FREE and offer.source else price
    figures = f" {short_count(offer.window) if offer.window else '':>6} {price:>15}" if width >= 60 else ""
    right = [Span(offer.source, "success"), Span(figures, "muted")]
    return [spread([Span(offer.name)], right, width)]


def _rate(per_token: float) -> str:
    return f"{per_token * 1e6:.2f}".removesuffix(".00")
