"""Builds the request from a view, and weighs it. Nothing else does either.

Each of `SOURCES` gives its pieces in turn. The same pieces are counted for the panel and joined into the messages that
are sent, so the two cannot disagree. Both are kept until the view or the meter changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

from msgspec import Struct

from ctxchat.context.counting.calibration import Features
from ctxchat.context.counting.meter import Meter
from ctxchat.context.counting.piece import Piece, SentImage
from ctxchat.context.request.efforts import efforts_of
from ctxchat.context.request.messages import add_insert, assemble, filler, images_piece, insert_piece
from ctxchat.context.request.sources import SOURCES, Terms, ToolDefinitions, UsersWords, checksum
from ctxchat.context.view import View
from ctxchat.core.copies import Said
from ctxchat.core.entry import Insert
from ctxchat.core.gauge import PART_NAMES, Part
from ctxchat.core.message import Image, Json
from ctxchat.core.model import Call
from ctxchat.core.surroundings import Surroundings

_FRAME = Piece("frame", "system", "", "", Features(request=1))
_MOST_DOUBT = 8000  # in a large window, a refusal costs less than caution would
# A long chat outruns a narrow margin now and then, so a reply gives up to so many tokens more, which it hardly misses.
_FURTHER_MARGIN = 64


@dataclass(frozen=True, slots=True)
class Request:
    call: Call
    pieces: list[Piece]
    tokens: int

    @property
    def checksum(self) -> int:
        return checksum(self.pieces)


class Weights(Struct, frozen=True):
    """Holds the size of a view's request: in all, by part and by unit."""

    tokens: int
    parts: dict[Part, int]
    units: dict[int, int]
    doubt: int  # how far the provider's count may lie above `tokens`
    anchored: bool
    images: tuple[SentImage, ...]

    @property
    def fixed(self) -> int:
        return self.parts["system"] + self.parts["instructions"] + self.parts["tools"]


class RequestBuilder:
    def __init__(self, terms: Terms, meter: Meter) -> None:
        self.model = terms.model
        self.budget = terms.budget
        self.meter = meter
        self._terms = terms
        self._sources = [kind(self._terms) for kind in SOURCES]
        # For each view, since trying out a cut must not make the screen build the open one again.
        self._built: WeakKeyDictionary[View, tuple[int, list[Piece]]] = WeakKeyDictionary()
        self._weighed: WeakKeyDictionary[View, tuple[tuple[int, int], Weights]] = WeakKeyDictionary()

    def system(self, view: View) -> str:
        return self._terms.system_prompt(view)

    def surroundings(self, view: View) -> Surroundings:
        return self._terms.surroundings(view)

    def keeps_logged_surroundings(self, view: View) -> bool:
        return self._terms.keeps_logged(view)

    def tools(self, view: View) -> list[Json]:
        return next(each for each in self._sources if isinstance(each, ToolDefinitions)).offered(view)

    def words(self, view: View) -> tuple[Said, ...]:
        return next(each for each in self._sources if isinstance(each, UsersWords)).sent(view)

    def pieces(self, view: View) -> list[Piece]:
        """Return the pieces in the order in which they are sent."""
        if (built := self._built.get(view)) is None or built[0] != view.version:
            pieces = [self._frame(view)]
            for source in self._sources:
                pieces += source.pieces(view, tuple(pieces))
            built = self._built[view] = view.version, pieces
        return built[1]

    def weigh(self, view: View) -> Weights:
        versions = view.version, self.meter.version
        if (weighed := self._weighed.get(view)) is None or weighed[0] != versions:
            weighed = self._weighed[view] = versions, self._weigh(self.pieces(view))
        return weighed[1]

    def message_sizes(self, view: View) -> dict[int, int]:
        """Return the tokens that each message takes in the request, by its id."""
        sizes: dict[int, int] = {}
        for piece in self.pieces(view):
            if piece.message and piece.entry is not None:  # a result's images are a piece of their own
                sizes[piece.entry] = sizes.get(piece.entry, 0) + self.meter.tokens(piece)
        return sizes

    def spare(self, view: View) -> int:
        """Return how many more tokens the request could take, which is negative where it does not fit."""
        budget = self.budget
        weights = self.weigh(view)
        return min(budget.tokens, budget.limit - budget.reserve // 4 - weights.doubt) - weights.tokens

    def request(
        self, view: View, coming: Sequence[Insert] = (), *, turn: bool = False, images: Sequence[Image] = ()
    ) -> Request:
        """`coming` are inserts that are not in the log. With `turn` they are a message, never part of a tool result."""
        added = [replace(insert_piece(insert), inserted=not turn) for insert in coming]
        if images:
            added.append(images_piece(images, self.model))
        last = next((piece.message["role"] for piece in reversed(self.pieces(view)) if piece.message), "")
        if turn and not self.model.profile.user_after_result and (between := filler(last, "user", None)):
            added.insert(0, between)
        pieces = list(self.pieces(view))
        for piece in added:
            if piece.inserted:
                add_insert(pieces, piece)
            else:
                pieces.append(piece)
        tokens = self.weigh(view).tokens + sum(map(self.meter.tokens, added))
        # Where our count may be low, the reply gives way rather than the request being refused.
        doubt = self._doubt(pieces)
        room = self.budget.limit - tokens - doubt - min(doubt, _FURTHER_MARGIN)
        max_tokens = max(min(self.budget.reserve, room), self.budget.reserve // 4, 1)
        first_effort = efforts_of(view, self.model).first
        call = Call(self.model, assemble(pieces, self.model), self.tools(view), max_tokens, first_effort=first_effort)
        return Request(call, pieces, tokens)

    def reply_room(self, request: Request) -> int:
        return self.budget.limit - request.tokens - self._doubt(request.pieces)

    def _frame(self, view: View) -> Piece:
        """Return the first piece, which stands for the request's settings."""
        if self.model.profile.effort_in_prefix and (effort := efforts_of(view, self.model).first):
            return replace(_FRAME, key=f"{_FRAME.key}.{effort}")
        return _FRAME

    def _doubt(self, pieces: Sequence[Piece]) -> int:
        return min(self.meter.doubt(pieces), _MOST_DOUBT)

    def _weigh(self, pieces: list[Piece]) -> Weights:
        parts = dict.fromkeys(PART_NAMES, 0.0)
        units: dict[int, float] = {}
        for piece in pieces:
            # An insert is rounded by itself, so that it has the same size before it is logged and after.
            share = self.meter.tokens(piece) if piece.inserted else self.meter.share(piece)
            parts[piece.part] += share
            if piece.unit is not None:
                units[piece.unit] = units.get(piece.unit, 0) + share
        rounded = {part: round(tokens) for part, tokens in parts.items()}
        sizes = {unit: round(tokens) for unit, tokens in units.items()}
        images = tuple(image for piece in pieces for image in piece.images)
        return Weights(sum(rounded.values()), rounded, sizes, self._doubt(pieces), self.meter.anchored(pieces), images)
