"""Works out what the provider's prompt cache holds, from the last request that it got.

A cache serves the start of a request, for as long as that is the same as the start of the last one. So the keys of
the last request's pieces are kept, and compared with those of the next.
"""

from collections.abc import Sequence

from msgspec import Struct

from ctxchat.context.counting.meter import Meter
from ctxchat.context.counting.piece import Piece
from ctxchat.core.model import Model, Usage
from ctxchat.core.text import duration

SHORTEST = 1024  # tokens: hosted providers cache nothing shorter


class PromptCache(Struct, frozen=True):
    """This is stored with the session, so one that an earlier release wrote lacks any field added since."""

    keys: tuple[str, ...] = ()  # of the last request's pieces
    marks: tuple[int, ...] = ()  # Claude keeps only the starts of so many pieces
    time: float = 0.0
    tokens: int = 0
    read: bool = False  # the provider reported that the last request was mostly read from its cache
    ever_read: bool = False

    def after(self, pieces: Sequence[Piece], now: float, usage: Usage) -> "PromptCache":
        keys = tuple(piece.sent_key for piece in pieces)
        read = 0 < usage.input <= 2 * usage.cached
        marks = (*stable_marks(pieces), len(keys))
        return PromptCache(keys, marks, now, usage.input, read, self.ever_read or usage.cached > 0)

    def seconds_left(self, model: Model, now: float) -> float | None:
        return None if model.profile.cache_seconds is None else max(self.time + model.profile.cache_seconds - now, 0)

    def expired(self, model: Model, now: float) -> bool:
        return bool(self.keys) and self.seconds_left(model, now) == 0

    def exists(self, model: Model) -> bool:
        return self.ever_read or (model.prices is not None and model.prices.cache_read < model.prices.input)

    def held(self, pieces: Sequence[Piece], model: Model, meter: Meter, now: float) -> int:
        """Return how many tokens of this request the cache should serve."""
        count = 0 if self.expired(model, now) or not self.exists(model) else self._shared(pieces)
        if model.profile.cache_marks:
            count = max((mark for mark in self.marks if mark <= count), default=0)
        tokens = meter.size(pieces[:count])
        return tokens if tokens >= SHORTEST or model.profile.cache_seconds is None else 0

    def why_missed(self, pieces: Sequence[Piece], model: Model, now: float, usage: Usage) -> str:
        """Say why the reported reads have collapsed. The text is empty if they have not, or if a cut explains it."""
        shared = self._shared(pieces)
        if not self.read or self.tokens < 2 * SHORTEST or usage.cached >= min(self.tokens, usage.input) // 4:
            return ""
        if shared == 0 and self.keys and model.profile.effort_in_prefix:  # the first piece stands for the effort
            return "the reasoning effort changed"
        if shared < len(self.keys):
            parts = {self.keys[shared].partition(".")[0], *(piece.part for piece in pieces[shared : shared + 1])}
            if "instructions" in parts:
                return "the instruction files changed"
            if "tools" in parts:
                return "the tools changed"
            return "the system prompt changed" if "system" in parts else ""
        if self.expired(model, now):
            return f"it expired during a pause of {duration(now - self.time)}"
        return "nothing changed in the request, so the server dropped it or gave its place to another"

    def _shared(self, pieces: Sequence[Piece]) -> int:
        """Count the pieces at the start that the last request had too."""
        for count, (key, piece) in enumerate(zip(self.keys, pieces, strict=False)):
            if key != piece.sent_key:
                return count
        return min(len(self.keys), len(pieces))


def expected_usage(model: Model, tokens: int, held: int, output: int = 0) -> Usage:
    """Claude and the later GPT models charge for writing all that they could not read."""
    held = min(held, tokens)
    writes = (model.profile.cache_marks or model.profile.paid_cache_writes) and tokens >= SHORTEST
    return Usage(tokens, output, held, tokens - held if writes else 0)


def stable_marks(pieces: Sequence[Piece]) -> tuple[int, ...]:
    """Return the lengths, in pieces, of the starts that should outlast the next cut.

    One ends with the system prompt. The other ends with the last cleared result, or else with the first input, since
    the next clearing leaves all that alone.
    """
    system = last_cleared = first_input = 0
    for count, piece in enumerate(pieces, 1):
        if piece.message and piece.message["role"] == "system":
            system = count
        if piece.cleared:
            last_cleared = count
        if piece.kind == "input" and not first_input:
            first_input = count
    return tuple(mark for mark in (system, last_cleared or first_input) if mark)
