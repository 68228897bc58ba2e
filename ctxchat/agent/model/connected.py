"""A model with its meter, and what its server's answers have taught about it."""

import asyncio

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.context.counting.calibration import Calibration, Features
from ctxchat.context.counting.meter import Meter, Readings
from ctxchat.core.error import ModelError
from ctxchat.core.model import SMALLEST_WINDOW, Model, ModelSpec
from ctxchat.providers.catalog.facts import describe
from ctxchat.providers.catalog.tokenizer import load_tokenizer
from ctxchat.store.database import Database
from ctxchat.store.scratch import Scratch


class _Learned(Struct):
    """Kept with the session, so that a resumed one carries on exactly."""

    model: str
    stated_window: int
    window: int
    tools: bool
    readings: Readings
    binds: bool = False


class ConnectedModel:
    def __init__(self, model: Model, meter: Meter) -> None:
        self.model, self.meter = model, meter
        self._stated_window = model.window

    @classmethod
    async def load(cls, spec: ModelSpec, database: Database) -> "ConnectedModel":
        model, count = await asyncio.gather(describe(spec), asyncio.to_thread(load_tokenizer, spec.tokenizer))
        taught = Scratch(database).get(f"calibration {_name(spec)}", Calibration)
        return cls(model, Meter(count, taught if taught and len(taught.weights) == len(Features()) else None))

    @property
    def name(self) -> str:
        """Tells models apart as far as their counts go."""
        return _name(self.model.spec)

    def resume(self, scratch: Scratch) -> None:
        """Take up what a session's earlier requests to this model taught."""
        learned = scratch.get("learned", _Learned)
        if learned and learned.model == self.name:
            self.meter.readings = learned.readings
            if learned.window < learned.stated_window == self.model.window:
                self.model = replace(self.model, window=learned.window, window_source="learned")
            if not learned.tools and self.model.spec.tools is None:
                self.model = replace(self.model, tools=False)
            self.model = replace(self.model, binds=self.model.binds or learned.binds)

    def save(self, database: Database, session: Scratch | None = None) -> None:
        """The calibration serves every session. What refusals have taught stays with the one given."""
        model = self.model
        learned = _Learned(self.name, self._stated_window, model.window, model.tools, self.meter.readings, model.binds)
        with database.transaction():
            Scratch(database).put(f"calibration {self.name}", self.meter.calibration)
            if session:
                session.put("learned", learned)

    def learn_window(self, refusal: ModelError, asked: int, attempt: int) -> None:
        """After an overflow. `asked` is the refused request's size with the room for its reply."""
        window = self.model.window
        if refusal.limit and refusal.limit < window:
            window = refusal.limit
        elif attempt > 1 or not (refusal.counted and asked > window):
            # The refusal names nothing that explains it, so take a step down, and a longer one each time.
            window = int(min(asked, window) * (0.8 if attempt == 1 else 0.55))
        if window < self.model.window:
            self.model = replace(self.model, window=max(window, SMALLEST_WINDOW), window_source="learned")


def _name(spec: ModelSpec) -> str:
    return f"{spec.id} {spec.tokenizer}"
