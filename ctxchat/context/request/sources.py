"""What a request is made of. Each source turns one side of a view into pieces."""

import time
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Protocol

from ctxchat.context.budget import SHARES, Budget
from ctxchat.context.counting.calibration import Features
from ctxchat.context.counting.piece import Piece, text_piece
from ctxchat.context.notes import note
from ctxchat.context.request.efforts import NEXT_REPLY, efforts_of
from ctxchat.context.request.ledger import ledger_text
from ctxchat.context.request.messages import (
    UnitForm,
    add_insert,
    filler,
    insert_piece,
    reply_put_in,
    unit_pieces,
    valid_name,
    with_unique_ids,
)
from ctxchat.context.request.past import fitting, outline_text, summary_note, time_note, today, words_text
from ctxchat.context.request.surroundings import instructions_text, place_text, skills_text
from ctxchat.context.request.tools import Described, choose_tools, definition_text
from ctxchat.context.view import Unit, View
from ctxchat.core.copies import Ledger, Said
from ctxchat.core.entry import Assistant, User
from ctxchat.core.gauge import PART_NAMES
from ctxchat.core.handles import handle
from ctxchat.core.message import Attachment, Json
from ctxchat.core.model import Model
from ctxchat.core.surroundings import SkillLine, Surroundings
from ctxchat.core.text import day
from ctxchat.core.traits import EDIT_FILE, READ_STORED

_VIEWS_AT_ONCE = 8  # the open one, and those in which a cut is being tried out
_JSON_ELSEWHERE = 1.1  # Other tokenizers count JSON about a tenth higher than ours.
_PROMPT_AND_TOOLS = 0.6  # Together they get this share of the budget, so a long system prompt displaces tools.
_SPARE_UNITS = 4000  # The pieces of so many units beyond the view are kept, since a trial cut or an undo may need them.
_UNDERSTOOD = "Understood."
_WORKING_WITH_FILES = (
    "Call a tool when the task needs one, and answer directly when it does not. Paths are relative to the folder. "
    "To change a file, first call read_file, then edit_file. If a call fails, correct it and call again."
)


@dataclass(frozen=True, slots=True)
class Terms:
    """Holds what decides a request besides the view. A change of any of it needs a new builder."""

    model: Model
    budget: Budget
    count: Callable[[str], int]  # our own count, not the meter's: nothing sent may change as the meter learns
    system: str  # stands in until the session has a prompt of its own
    tools: Sequence[Described]  # the most needed first
    instructions: Mapping[str, str]  # by MCP server
    found: Surroundings  # on the disk, when it was last read

    def system_prompt(self, view: View) -> str:
        return self.system if view.system is None else view.system

    def surroundings(self, view: View) -> Surroundings:
        """Return the surroundings for the start of the request."""
        return view.surroundings if view.surroundings and self.keeps_logged(view) else self.found

    def keeps_logged(self, view: View) -> bool:
        """Return whether the logged surroundings and their updates are still sent, and not those on the disk."""
        if view.surroundings is None or view.anew:
            return False
        return not any(self.found.replaces(each) for each in (view.surroundings, *view.updates.values()))


class RequestSource(Protocol):
    def __init__(self, terms: Terms) -> None: ...

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        """`before` are the pieces of the sources ahead of this one."""


def checksum(pieces: Iterable[Piece], start: int = 1) -> int:
    """Return a number that is equal for two requests of a session that send the same."""
    return zlib.crc32("".join(f"{piece.sent_key} " for piece in pieces).encode(), start)


class ToolDefinitions:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._offers: dict[str, tuple[list[Json], list[Piece]]] = {}

    def offered(self, view: View) -> list[Json]:
        """Return the definitions that there is room for."""
        return self._offer(self._terms.system_prompt(view))[0]

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        return self._offer(self._terms.system_prompt(view))[1]

    def _offer(self, system: str) -> tuple[list[Json], list[Piece]]:
        if system not in self._offers:
            terms = self._terms
            budget = terms.budget.tokens
            room = min(budget * SHARES.tools / _JSON_ELSEWHERE, budget * _PROMPT_AND_TOOLS - terms.count(system))
            profile = terms.model.profile
            offered = choose_tools(terms.tools, room, profile.max_tools, terms.count) if profile.tools else []
            piece = text_piece("tools", "tool definitions", "", "\n".join(map(definition_text, offered)))
            names = tuple(definition["function"]["name"] for definition in offered)
            piece = replace(piece, shape=Features(tools=1), message=None, tool_names=names)
            self._offers[system] = (offered, [piece] if offered else [])
        return self._offers[system]


class SystemPrompt:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._now = time.time()  # stands in until the first message is saved

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        if (text := self._terms.system_prompt(view)).strip():
            dated = self._now if view.system is None else view.dated
            text += f"\n\n{today(dated)}" if dated else ""
            text += place_text(self._terms.surroundings(view))
            if any(EDIT_FILE.name in piece.tool_names for piece in before):
                text += f"\n\n{_WORKING_WITH_FILES}"
            yield text_piece("system", "system prompt", "system", text, self._terms.system_prompt(view))


class InstructionFiles:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._files: tuple[Attachment, ...] = ()
        self._pieces: list[Piece] = []

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        files = self._terms.surroundings(view).instructions
        if files != self._files:
            self._files = files
            self._pieces = [
                text_piece("instructions", each.name, "system", instructions_text(each), each.text) for each in files
            ]
        return self._pieces


class SkillList:
    """Names and describes the skills. The model reads one with read_stored, so the list goes only with that tool."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._skills: tuple[SkillLine, ...] = ()
        self._pieces: list[Piece] = []

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        skills = self._terms.surroundings(view).skills
        if skills != self._skills:
            self._skills = skills
            text = skills_text(skills, int(self._terms.budget.tokens * SHARES.skills), self._terms.count)
            names = ", ".join(skill.name for skill in skills)
            self._pieces = [text_piece("tools", "skills", "system", text, names)] if text else []
        usable = any(READ_STORED.name in piece.tool_names for piece in before)
        return self._pieces if usable else ()


class ProviderSummary:
    """The provider wants its own compaction block first, in a message that has some text."""

    def __init__(self, terms: Terms) -> None:
        self._model = terms.model

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        block = view.summary.block
        if block and block.model == self._model.spec.id:
            message = {"role": "assistant", "content": "(Summary of the conversation so far.)"} | block.fields
            text = "".join(record.text for record in view.summary.records)
            yield replace(text_piece("summary", "summary", "", text, text), message=message, kind="summary")


class ServerInstructions:
    """Passes on what MCP servers say of their tools. It is outside text, so it stays out of the system prompt."""

    def __init__(self, terms: Terms) -> None:
        self._pieces = []
        for name, text in terms.instructions.items():
            room = int(terms.budget.tokens * SHARES.instructions) // len(terms.instructions)
            while text and terms.count(text) > room:
                text = text[: min(len(text) * 9 // 10, room * 8)]
            if text:
                about = note(f"the MCP server {valid_name(name)} says this about its tools.", text)
                self._pieces.append(text_piece("tools", f"about {name}", "user", about, text))

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        return self._pieces if any(piece.part == "tools" for piece in before) else ()


class LedgerPage:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._written = lru_cache(_VIEWS_AT_ONCE)(self._write)

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        # Nothing is sent twice: a pin waits while it is an insert, or while the pinned message is in view.
        due = (pin for pin in view.pins.values() if pin.id not in view.inserts and not view.shows(pin.text, pin.id))
        return self._written(tuple(pin.text for pin in due), view.ledger)

    def _write(self, pins: tuple[str, ...], ledger: Ledger) -> list[Piece]:
        text = ledger_text(pins, ledger, self._terms.budget.ledger, self._terms.count)
        paths = ", ".join(dict.fromkeys(file.path for file in (*ledger.files_changed, *ledger.files_read)))
        content = "\n\n".join(filter(None, [*pins, ledger.notes, paths]))
        return [text_piece("ledger", PART_NAMES["ledger"], "user", text, content)] if text else []


class UsersWords:
    def __init__(self, terms: Terms) -> None:
        self._most = terms.budget.words
        self._count = lru_cache(4096)(terms.count)
        self._chosen = lru_cache(_VIEWS_AT_ONCE)(self._choose)

    def sent(self, view: View) -> tuple[Said, ...]:
        return self._chosen(view.words, self._room(view))[0]

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        return self._chosen(view.words, self._room(view))[1]

    def _room(self, view: View) -> int:
        return min(view.compaction.words_room, self._most) if view.compaction else 0

    def _choose(self, words: tuple[Said, ...], room: int) -> tuple[tuple[Said, ...], list[Piece]]:
        sent = fitting(words, room, self._count)
        content = "\n\n".join(said.text for said in sent)
        return sent, [text_piece("words", "your earlier words", "user", words_text(sent), content)] if sent else []


class OwnSummary:
    def __init__(self, terms: Terms) -> None:
        pass

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        if view.compaction is None:
            return
        where = f"Earlier messages have left the view. Their transcript is {handle(view.compaction.id)}."
        if view.kept:
            where += " Some that were dealt with long ago still follow, because their text is in use."
        if view.compaction.is_brief:
            where = "This conversation goes on from an earlier one, which recall also searches."
        if outline := outline_text(view.compaction.outline):
            text = note("what is hidden. read_stored takes such a range.", outline)
            yield text_piece("summary", "outline", "user", text, outline)
        sent_as_a_block = any(piece.part == "summary" for piece in before)
        if sent_as_a_block:
            yield text_piece("summary", "transcript", "user", note(where, view.summary.added), where)
            return
        summary = view.summary.text
        text = summary_note(where, summary) if summary else note(where)
        piece = text_piece("summary", "summary", "user", text, summary or where)
        yield replace(piece, entry=view.compaction.id, kind="summary")


class EndOfThePast:
    """Ends what is kept of the past with a reply, so that the user's next message is a turn of its own.

    Joined to our notes, that message looks like one of them, and a small model answers it with another.
    """

    def __init__(self, terms: Terms) -> None:
        pass

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        first = next(iter(view.units.values()), None)
        a_reply_follows = first is not None and isinstance(first.head, Assistant) and not first.left_by
        if view.compaction and not a_reply_follows:
            yield text_piece("summary", "put in as a reply", "assistant", _UNDERSTOOD, _UNDERSTOOD)


class LiveMessages:
    """Gives the units in view, with each insert in the place where it was first sent.

    A reply's signed reasoning goes back only while the request before it has the checksum that it had then, unless the
    model does not bind the two. A note of the date comes before a message of the user's that follows a pause.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._model = terms.model
        self._time_note = lru_cache(16_384)(time_note)
        self._units: dict[int, tuple[Unit, tuple[bool, ...], list[Piece]]] = {}

    def pieces(self, view: View, before: Sequence[Piece]) -> Iterable[Piece]:
        pieces = list(before)
        call_ids: set[str] = set()
        role = before[-1].message["role"] if before[-1].message else "system"
        tools = any(piece.part == "tools" for piece in before)
        last_input = view.last_input
        summed = 0  # how many of the pieces are in the checksum
        sum_so_far = checksum(())
        latest = view.compaction.outline[-1].end if view.compaction and view.compaction.outline else 0
        told = view.dated if (view.system or "").strip() else 0
        withdrawn = {} if self._terms.keeps_logged(view) else view.updates
        efforts = efforts_of(view, self._model)
        after_kept_input = False  # the unit before is an old message of the user's, whose answer has left the view
        for key in sorted([*view.units, *view.inserts]):
            if key in withdrawn:
                continue
            if insert := view.inserts.get(key):
                add_insert(pieces, insert_piece(insert))
                role = "tool" if role == "tool" else "user"
                continue
            unit = view.units[key]
            pieces += efforts.pieces_before(key)
            signed = False
            if isinstance(unit.head, Assistant) and unit.head.signed and key > view.refused_before:
                sum_so_far = checksum(pieces[summed:], sum_so_far)
                summed = len(pieces)
                signed = unit.head.request_checksum == sum_so_far or (
                    not self._model.profile.bound_reasoning and key >= view.reasoning_from
                )
            finished = last_input is not None and key < last_input.id
            own = with_unique_ids(self._unit(unit, tools, signed, finished), call_ids)
            if own and isinstance(unit.head, User) and (dating := self._time_note(unit.head.time, latest, told)):
                date = text_piece("messages", "date", "user", dating, day(unit.head.time))
                own = [replace(date, key=f"{key}.date", unit=key), *own]
                told = unit.head.time
            latest = unit.messages[-1].time or latest
            if own and own[0].message:
                if between := filler(role, own[0].message["role"], key):
                    pieces.append(between)
                elif after_kept_input and own[0].message["role"] == "user":
                    pieces.append(reply_put_in(_UNDERSTOOD, key))  # joined, the old request would seem to be made anew
                after_kept_input = key in view.kept and isinstance(unit.head, User)
                pieces += own
                role = (own[-1].message or own[0].message)["role"]
        if len(self._units) > 2 * len(view.units) + _SPARE_UNITS:
            self._units = {key: known for key in view.units if (known := self._units.get(key))}
        return pieces[len(before) :] + efforts.pieces_before(NEXT_REPLY)

    def _unit(self, unit: Unit, tools: bool, signed: bool, finished: bool) -> list[Piece]:
        """Return the pieces of a unit, which are made again only when it or its form has changed."""
        form = (tools, signed, finished)
        if known := self._units.get(unit.id):
            known_unit, known_form, pieces = known
            if known_unit is unit and known_form == form:
                return pieces
        pieces = unit_pieces(unit, UnitForm(self._model, tools, signed, finished))
        self._units[unit.id] = (unit, form, pieces)
        return pieces


SOURCES: tuple[type[RequestSource], ...] = (
    ToolDefinitions,
    SystemPrompt,
    InstructionFiles,
    SkillList,
    ProviderSummary,
    ServerInstructions,
    LedgerPage,
    UsersWords,
    OwnSummary,
    EndOfThePast,
    LiveMessages,
)
"""The sources stand in the order of the request. What any but the last gives may change only at a cut."""
