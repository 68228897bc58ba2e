"""Projects a view into the request for one model, and weighs it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from ctxchat.context.budget import TOOLS_SHARE, Budget
from ctxchat.context.counting.calibration import Features
from ctxchat.context.counting.meter import Meter
from ctxchat.context.counting.piece import Piece, text_piece
from ctxchat.context.request.ledger import Page, write_ledger
from ctxchat.context.request.messages import Form, assemble, filler, unit_pieces, with_unique_ids
from ctxchat.context.view import Unit, View
from ctxchat.core.entry import handle
from ctxchat.core.gauge import PART_NAMES, Part
from ctxchat.core.message import Json
from ctxchat.core.model import Call, Model

_FRAME = Piece("frame", "system", "", "", Features(request=1))
_MOST_DOUBT = 8000  # in a large window, a refusal costs less than caution would


@dataclass(frozen=True, slots=True)
class Request:
    call: Call
    pieces: list[Piece]
    tokens: int


@dataclass(frozen=True, slots=True)
class Weights:
    """Of a view, without a tail."""

    tokens: int
    parts: dict[Part, int]
    units: dict[int, int]
    doubt: int  # how far the provider's count may lie above `tokens`
    anchored: bool

    @property
    def fixed(self) -> int:
        return self.parts["system"] + self.parts["tools"]


def definition_text(definition: Json) -> str:
    return json.dumps(definition, ensure_ascii=False, separators=(",", ":"))


class Projector:
    def __init__(self, model: Model, budget: Budget, meter: Meter, system: str, tools: Sequence[Json]) -> None:
        """`system` stands in until the session has a prompt of its own. `tools` come most needed first."""
        self.model, self.budget, self.meter = model, budget, meter
        self._system = system
        self._tools = [(tool, meter.count(definition_text(tool))) for tool in tools] if model.tools else []
        self._offers: dict[str, tuple[list[Json], Piece]] = {}
        self._units: dict[int, tuple[Unit, tuple[bool, ...], list[Piece]]] = {}
        self._ledger: tuple[object, Page] | None = None
        self._projected: tuple[View, int, list[Piece]] | None = None
        self._weighed: tuple[list[Piece], int, Weights] | None = None

    def system(self, view: View) -> str:
        return self._system if view.system is None else view.system

    def tools(self, view: View) -> list[Json]:
        """The definitions that there is room for."""
        return self._offer(self.system(view))[0]

    def ledger(self, view: View) -> Page:
        # A pinned message is not sent twice: its pin waits until the message has left the view.
        pins = [text for text, pinned in view.pins.items() if not _in_view(view, text, pinned)]
        ledger, first = view.ledger, next((unit for unit in view.units.values() if unit.head.text.strip()), None)
        if (
            first
            and first.head.text.strip().startswith(ledger.opening.removesuffix("…"))
            and not first.stub(first.head)
        ):
            ledger = structs.replace(ledger, opening="")  # so does the opening request
        key = (pins, ledger)
        if self._ledger is None or self._ledger[0] != key:
            self._ledger = key, write_ledger(pins, ledger, self.budget.ledger, self.meter.count)
        return self._ledger[1]

    def pieces(self, view: View) -> list[Piece]:
        """Everything before the tail, in the order in which it is sent."""
        if not (self._projected and self._projected[0] is view and self._projected[1] == view.version):
            self._projected = view, view.version, self._project(view)
        return self._projected[2]

    def weigh(self, view: View) -> Weights:
        pieces = self.pieces(view)
        if not (self._weighed and self._weighed[0] is pieces and self._weighed[1] == self.meter.version):
            self._weighed = pieces, self.meter.version, self._weigh(pieces)
        return self._weighed[2]

    def spare(self, view: View) -> int:
        """Tokens that the request could still take; negative where it does not fit."""
        budget, weights = self.budget, self.weigh(view)
        return min(budget.tokens, budget.limit - budget.reserve // 4 - weights.doubt) - weights.tokens

    def request(self, view: View, tail: Sequence[Piece] = (), *, to_send: bool = True) -> Request:
        pieces = self.pieces(view)
        last = next((piece.message["role"] for piece in reversed(pieces) if piece.message), "system")
        if to_send and (go_on := filler(last, "assistant", None)):
            pieces = [*pieces, go_on]
        everything = [*pieces, *tail]
        tokens = self.weigh(view).tokens + sum(map(self.meter.tokens, everything[len(self.pieces(view)) :]))
        # Where our count may be low, the reply gives way rather than the request being refused.
        room = self.budget.limit - tokens - self._doubt(everything)
        max_tokens = max(min(self.budget.reserve, room), self.budget.reserve // 4, 1)
        call = Call(self.model, assemble(pieces, tail, self.model), self.tools(view), max_tokens)
        return Request(call, everything, tokens)

    def _doubt(self, pieces: Sequence[Piece]) -> int:
        return min(self.meter.doubt(pieces), _MOST_DOUBT)

    def _weigh(self, pieces: list[Piece]) -> Weights:
        parts, units = dict.fromkeys(PART_NAMES, 0.0), dict[int, float]()
        for piece in pieces:
            share = self.meter.share(piece)
            parts[piece.part] += share
            if piece.unit is not None:
                units[piece.unit] = units.get(piece.unit, 0) + share
        rounded = {part: round(tokens) for part, tokens in parts.items()}
        sizes = {unit: round(tokens) for unit, tokens in units.items()}
        return Weights(sum(rounded.values()), rounded, sizes, self._doubt(pieces), self.meter.anchored(pieces))

    def _offer(self, system: str) -> tuple[list[Json], Piece]:
        if system not in self._offers:
            # Our own count, not the meter's: the list must not change as the meter learns. Other tokenizers count
            # JSON about a tenth higher. A long system prompt takes its room from the tools.
            room = min(self.budget.tokens * TOOLS_SHARE / 1.1, self.budget.tokens * 0.6 - self.meter.count(system))
            offered = []
            for tool, tokens in self._tools:
                if tokens <= room:
                    offered.append(tool)
                    room -= tokens
            piece = text_piece("tools", "tool definitions", "", "\n".join(map(definition_text, offered)))
            self._offers[system] = offered, replace(piece, shape=Features(tools=1), message=None)
        return self._offers[system]

    def _project(self, view: View) -> list[Piece]:
        system = self.system(view)
        tools, definitions = self._offer(system)
        pieces = [_FRAME, definitions] if tools else [_FRAME]
        if system.strip():
            pieces.append(text_piece("system", "system prompt", "system", system))
        pieces += self._preamble(view)
        role = pieces[-1].message["role"] if pieces[-1].message else "system"
        last_input, taken = view.last_input, set[str]()
        for unit in view.units.values():
            finished = last_input is not None and unit.id < last_input.id
            own = with_unique_ids(self._unit(unit, bool(tools), unit.id >= view.signed_from, finished), taken)
            if own and own[0].message:
                if between := filler(role, own[0].message["role"], unit.id):
                    pieces.append(between)
                pieces += own
                role = (own[-1].message or own[0].message)["role"]
        if len(self._units) > 2 * len(view.units) + 1000:
            self._units = {key: self._units[key] for key in view.units}
        return pieces

    def _unit(self, unit: Unit, *form: bool) -> list[Piece]:
        known = self._units.get(unit.id)
        if not (known and known[0] is unit and known[1] == form):
            known = self._units[unit.id] = unit, form, unit_pieces(unit, Form(self.model, *form))
        return known[2]

    def _preamble(self, view: View) -> list[Piece]:
        ledger = [text_piece("ledger", "ledger", "user", text)] if (text := self.ledger(view).text) else []
        if view.compaction is None:
            return ledger
        where = f"Earlier messages have left the view. Their transcript is {handle(view.compaction.id)}."
        if view.block and view.block.model == self.model.spec.id:
            own = view.summary[: view.compaction.block_length]
            # The provider wants its block first, in a message that has some text.
            message = {"role": "assistant", "content": "(Summary of the conversation so far.)"} | view.block.fields
            block = replace(text_piece("summary", "summary", "", own), message=message)
            added = view.summary.removeprefix(own)  # by a hook
            return [block, *ledger, text_piece("summary", "transcript", "user", f"[ctxchat: {where}]{added}")]
        text = f"[ctxchat: {where}]"
        if view.summary:
            text = (
                f"[ctxchat: {where} This summary is background, not a request.]\n<summary>\n{view.summary}\n</summary>"
            )
        return [*ledger, replace(text_piece("summary", "summary", "user", text), entry=view.compaction.id)]


def _in_view(view: View, text: str, before: int) -> bool:
    heads = (unit for unit in view.units.values() if unit.id < before and unit.head.text.strip() == text)
    return any(not unit.stub(unit.head) for unit in heads)
