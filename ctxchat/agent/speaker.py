"""A model with its meter, and what its server's answers have taught about it."""

import asyncio
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.context.counting.calibration import Calibration, Features
from ctxchat.context.counting.meter import Meter
from ctxchat.core.error import ModelError
from ctxchat.core.model import SMALLEST_WINDOW, Model, ModelSpec
from ctxchat.providers.catalog.facts import describe
from ctxchat.providers.catalog.tokenizer import load_tokenizer
from ctxchat.store.scratch import Scratch


@dataclass
class Speaker:
    model: Model
    meter: Meter

    @classmethod
    async def load(cls, spec: ModelSpec, scratch: Scratch) -> "Speaker":
        model, count = await asyncio.gather(describe(spec), asyncio.to_thread(load_tokenizer, spec.tokenizer))
        taught = scratch.get(f"calibration {_name(spec)}", Calibration)
        return cls(model, Meter(count, taught if taught and len(taught.weights) == len(Features()) else None))

    @property
    def name(self) -> str:
        """Tells models apart as far as their counts go."""
        return _name(self.model.spec)

    def save(self, scratch: Scratch) -> None:
        scratch.put(f"calibration {self.name}", self.meter.calibration)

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
