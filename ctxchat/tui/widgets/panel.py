"""The context panel."""

from ctxchat.api.client import Client
from ctxchat.core.entry import Cut
from ctxchat.core.gauge import Gauge
from ctxchat.tui.draw.line import Line
from ctxchat.tui.draw.panel import panel
from ctxchat.tui.widgets.sheet import Sheet

_EVENTS = 12


class Panel(Sheet):
    def __init__(self, client: Client, gauge: Gauge | None = None) -> None:
        super().__init__(self._draw_panel, paper="surface")
        self.gauge = gauge
        self._client = client
        self._cuts: list[tuple[Cut, bool]] = []
        self.read_cuts()

    def read_cuts(self) -> None:
        self._cuts = [
            (cut, self._client.history.status(cut.id) == "undone") for cut in self._client.history.cuts(_EVENTS)
        ]

    def _draw_panel(self, width: int) -> list[Line]:
        return panel(self.gauge, self._cuts, width, self.size.height)
