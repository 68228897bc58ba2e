"""Turns units into messages that any provider accepts. Repairs touch this outgoing copy, never the log."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from msgspec import Struct

from ctxchat.context.cache import stable_marks
from ctxchat.context.counting.calibration import Features
from ctxchat.context.counting.images import image_tokens
from ctxchat.context.counting.piece import FINISHED, Piece, SentImage, text_piece
from ctxchat.context.notes import note, quote, quote_after_note, quote_before_note, quote_model
from ctxchat.context.request.past import summary_in_place_text
from ctxchat.context.view import Unit, whole_text
from ctxchat.core.entry import Assistant, Compaction, Insert, Message, Result, Stub, Topic, User
from ctxchat.core.gauge import Part
from ctxchat.core.images import form_of
from ctxchat.core.message import EFFORT_UPDATE, RESULT_OF, Image, Json, ToolCall
from ctxchat.core.model import Model
from ctxchat.core.text import storable
from ctxchat.core.tool import ToolError

UNKNOWN_OUTCOME = ToolError(
    "unknown_outcome",
    "This call was started and then interrupted. It may have taken effect: check before repeating it.",
)
NOT_RUN = ToolError("not_run", "This call was not run.", retryable=True)
GO_ON = note("go on from where you stopped.")

_FILLERS = {
    ("assistant", "assistant"): ("user", GO_ON),
    ("system", "assistant"): ("user", note("the conversation so far follows.")),
    ("tool", "user"): ("assistant", "(stopped)"),
}
_PARTS: dict[Topic, Part] = {"recall": "recalled", "memory": "memory", "pin": "ledger", "notice": "tail"}


class UnitForm(Struct, frozen=True):
    """Holds everything besides the unit itself that decides how it is sent."""

    model: Model
    tools: bool  # the request has tool definitions
    signed: bool
    finished: bool  # its turn is over

    @property
    def native_calls(self) -> bool:
        """Without definitions, providers refuse calls in the history. Some templates leave them out in silence."""
        return self.tools and self.model.profile.shows_calls


@dataclass(slots=True)
class _Images:
    """Holds what becomes of one message's images."""

    parts: list[Json] = field(default_factory=list)
    sent: list[SentImage] = field(default_factory=list)
    stubs: list[str] = field(default_factory=list)  # of those that were cleared
    unshown: int = 0  # how many the model cannot be shown
    key: str = ""  # tells these from any other form of the same images

    @property
    def shape(self) -> Features:
        return Features(messages=1, image=sum(image.tokens for image in self.sent))

    def after(self, text: str) -> str | list[Json]:
        """Return the content of a message that has this text, and then the images."""
        return [*_parts(text), *self.parts] if self.parts else text


def call_id(reply: int, index: int) -> str:
    """Return an id that is unique in a session. Nine letters and digits are the one form that every provider takes."""
    return f"c{reply:06x}{index:02x}"


def unit_pieces(unit: Unit, form: UnitForm) -> list[Piece]:
    if isinstance(unit.left_by, Compaction):
        piece = text_piece("summary", "stretch", "user", summary_in_place_text(unit.left_by), unit.head.text)
        return [replace(piece, entry=unit.left_by.id, unit=unit.id)]
    if unit.left_by:
        piece = text_piece("tail", "dropped call", "user", note(unit.head.text), unit.head.text)
        return [replace(piece, key=f"{unit.id}.{piece.key}", entry=unit.left_by.id, unit=unit.id)]
    if isinstance(unit.head, User):
        return _user(unit, unit.head, form.model)
    return list(_assistant(unit, unit.head, form))


def insert_piece(insert: Insert) -> Piece:
    label = "recalled" if insert.topic == "recall" else insert.topic
    piece = text_piece(_PARTS[insert.topic], label, "user", insert.text, insert.content)
    return replace(piece, key=f"{insert.id}.{piece.key}", inserted=True, insert=insert)


def add_insert(pieces: list[Piece], insert: Piece) -> None:
    """Add an insert at the end. What has come back for a message of the user's goes just before that message.

    A small model goes on with whatever it read last, so that must be the message and not a quotation.
    """
    place = len(pieces)
    if insert.part in ("recalled", "memory"):
        latest = next(at for at in reversed(range(place)) if not pieces[at].insert and pieces[at].kind != "effort")
        if pieces[latest].kind == "input":
            place = latest
    pieces.insert(place, insert)


def images_piece(images: Sequence[Image], model: Model) -> Piece:
    """Return the piece for images that go with a side question, and so belong to no unit."""
    shown = _shown(0, images, {}, model)
    message = {"role": "user", "content": shown.parts}
    return Piece(f"images.{hash(tuple(images))}", "tail", "images", "", shown.shape, message, images=tuple(shown.sent))


def filler(before: str, role: str, place: int | None) -> Piece | None:
    """Return the message that strict servers need between two roles, if any."""
    if (found := _FILLERS.get((before, role))) is None:
        return None
    message = {"role": found[0], "content": found[1]}
    return Piece(f"filler.{before}.{place}", "messages", "filler", found[1], message=message, unit=place)


def reply_put_in(text: str, place: int) -> Piece:
    """Return a reply that keeps two messages of the user's apart."""
    message = {"role": "assistant", "content": text}
    return Piece(f"filler.user.{place}", "messages", "filler", text, message=message, unit=place)


def assemble(pieces: Sequence[Piece], model: Model) -> list[Json]:
    """Strict servers take no user message after another, or after a result, so such a one joins the one before."""
    messages: list[Json] = []
    stable = stable_marks(pieces) if model.profile.cache_marks else ()
    marked = set[int]()
    effort = ""  # of an update, which waits for the last message before the next reply
    for count, piece in enumerate(pieces, 1):
        if piece.kind == "effort":
            effort = piece.text
        if piece.message is None:
            continue
        if effort and piece.message["role"] == "assistant":
            messages[-1] = messages[-1] | {EFFORT_UPDATE: effort}
            effort = ""
        before = messages[-1]["role"] if messages else ""
        # Anthropic joins these two itself, and there the insert stays outside the result.
        after_result = before == "tool" and piece.inserted and not model.profile.user_after_result
        message = piece.message
        if message["role"] == "system" and not model.profile.system_role:
            message = message | {"role": "user"}
        repeats_the_role = message["role"] == before and before in ("user", "system")
        if after_result or repeats_the_role:
            messages[-1] = _joined(messages[-1], message["content"])
        else:
            messages.append(message)
        if count in stable:
            marked.add(len(messages) - 1)
    if effort and messages:
        messages[-1] = messages[-1] | {EFFORT_UPDATE: effort}
    if model.profile.cache_marks:
        _mark_for_cache(messages, marked, model)
    return messages if model.profile.parallel_calls else list(_one_call_each(messages))


def with_unique_ids(pieces: list[Piece], taken: set[str]) -> list[Piece]:
    """Return a reply's pieces, with new call ids if it shares one with an earlier reply, as it can after an undo."""
    head = pieces[0].message if pieces else None
    if not head or "tool_calls" not in head:
        return pieces
    ids = {call["id"] for call in head["tool_calls"]}
    if len(ids) == len(head["tool_calls"]) and taken.isdisjoint(ids):
        taken |= ids
        return pieces
    fresh = [call_id(pieces[0].unit or 0, index) for index in range(len(head["tool_calls"]))]
    calls = [call | {"id": new} for call, new in zip(head["tool_calls"], fresh, strict=True)]
    answers = iter(fresh)
    rest = [
        replace(piece, message=piece.message | {"tool_call_id": next(answers)})
        if piece.message and piece.message["role"] == "tool"
        else piece
        for piece in pieces[1:]
    ]
    return [replace(pieces[0], message=head | {"tool_calls": calls}), *rest]


def _user(unit: Unit, user: User, model: Model) -> list[Piece]:
    images = _images(unit, user, model)
    text = "\n".join([_sent(unit, user), *images.stubs])
    for _ in range(images.unshown):
        text += "\n" + note("an image was attached here, but cannot be shown to you.")
    if not text.strip() and not images.parts:
        return []
    message = {"role": "user", "content": images.after(text)}
    return [
        Piece(
            _key(user.id, text) + images.key,
            "messages",
            "you",
            text,
            images.shape,
            message,
            unit.id,
            unit.id,
            kind="input",
            images=tuple(images.sent),
        )
    ]


def _assistant(unit: Unit, reply: Assistant, form: UnitForm) -> Iterator[Piece]:
    text = _sent(unit, reply)
    text = text if text.strip() else ""
    own = reply.model == form.model.spec.id
    calls: list[Json] = [
        {
            "id": call.id if own and call.id else call_id(reply.id, index),
            "type": "function",
            "function": {"name": valid_name(call.name), "arguments": _arguments(unit, reply, index)},
        }
        for index, call in enumerate(reply.calls)
    ]
    if not text and not calls:
        return
    functions = [f"{call['function']['name']} {call['function']['arguments']}" for call in calls]
    if form.native_calls:
        counted = "\n".join([text, *functions] if text else functions)
        message: Json = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    else:
        counted = "\n".join([text, *(_call_as_text(call["function"], form) for call in calls)]).strip()
        message = {"role": "assistant", "content": counted}
    if own and reply.phase:
        message["phase"] = reply.phase
    is_its_own_reasoning = reply.signed is not None and reply.signed.model == form.model.spec.id
    signed = reply.signed if form.signed and is_its_own_reasoning and form.model.profile.takes_reasoning else None
    shape = Features(messages=1, calls=len(calls) if form.native_calls else 0)
    if signed:
        message |= signed.fields
        for call, fields in zip(calls, signed.calls, strict=False):
            call |= fields
    yield Piece(_key(reply.id, counted), "messages", "assistant", counted, shape, message, entry=unit.id, unit=unit.id)
    if signed:
        shape = Features(old_thinking=1) if form.finished else Features(thinking=1)
        key = f"{reply.id}.signed{FINISHED}" if form.finished else f"{reply.id}.signed"
        yield Piece(key, "messages", "reasoning", reply.reasoning, shape, entry=unit.id, unit=unit.id, kind="reasoning")
    yield from _results(unit, calls, form)
    yield from _result_images(unit, form)


def _call_as_text(function: Json, form: UnitForm) -> str:
    """A model imitates its own past, so one with tools is shown a form that counts as a call."""
    if form.tools:
        return f'<tool_call>\n{{"name": "{function["name"]}", "arguments": {function["arguments"]}}}\n</tool_call>'
    return f"(I called {function['name']} with {function['arguments']}.)"


def _results(unit: Unit, calls: list[Json], form: UnitForm) -> Iterator[Piece]:
    results = {result.index: result for result in unit.results}
    for index, call in enumerate(calls):
        name = call["function"]["name"]
        if result := results.get(index):
            text = _sent(unit, result)
        elif index in unit.started:
            text = UNKNOWN_OUTCOME.result
        else:
            text = NOT_RUN.result
        if not text.strip():
            text = "(no output)"
        if form.native_calls:
            message = {"role": "tool", "tool_call_id": call["id"], "content": text}
        else:
            text = f"{note(f'{RESULT_OF} {name}, quoted:')}\n{text}"
            message = {"role": "user", "content": text}
        key = _key(f"{unit.id}.{index}", text)
        shape = Features(messages=1, results=1 if form.native_calls else 0)
        cleared = result is not None and unit.status(result.id) == "cleared"
        yield Piece(key, "results", name, text, shape, message, result.id if result else None, unit.id, cleared=cleared)


def _result_images(unit: Unit, form: UnitForm) -> Iterator[Piece]:
    """Yield the images of results in a user message, since most providers take none in a result."""
    # Mistral takes no user message straight after a result.
    between = form.native_calls and not form.model.profile.user_after_result
    for result in unit.results:
        images = _images(unit, result, form.model)
        if not images.parts and not images.stubs:
            continue
        if between:
            between = False
            message = {"role": "assistant", "content": "(I will look at the images.)"}
            yield Piece(f"{unit.id}.looking", "results", "filler", message["content"], message=message, unit=unit.id)
        opening = note(f"the images of that {valid_name(result.name)} result. They are not from the user.")
        text = "\n".join([opening, *images.stubs])
        yield Piece(
            f"{result.id}.images{images.key}",
            "results",
            "images",
            text,
            images.shape,
            {"role": "user", "content": images.after(text)},
            result.id,
            unit.id,
            images=tuple(images.sent),
        )


def _images(unit: Unit, message: User | Result, model: Model) -> _Images:
    return _Images() if unit.stub(message) else _shown(message.id, message.images, unit.image_stubs, model)


def _shown(entry: int, images: Sequence[Image], stubs: Mapping[tuple[int, int], Stub], model: Model) -> _Images:
    """The parts hold the originals, which `with_fitted_images` converts when the request is sent."""
    found = _Images()
    for index, image in enumerate(images):
        form = form_of(image, model.profile) if model.profile.vision else None
        if form is None:
            found.unshown += 1
        elif stub := stubs.get((entry, index)):
            found.stubs.append(quote_after_note(stub.text))
            found.key += f".{index}"
        else:
            found.parts.append({"type": "image_url", "image_url": {"url": image.url}})
            found.sent.append(SentImage(entry, index, form, image_tokens(form.width, form.height, model.profile)))
            if form.converted:
                found.key += f".{index}:{form.width}:{form.most_bytes}"
    return found


def _one_call_each(messages: list[Json]) -> Iterator[Json]:
    waiting: list[Json] = []
    for message in messages:
        if calls := message.get("tool_calls"):
            message = message | {"tool_calls": calls[:1]}
            waiting = calls[1:]
        yield message
        if message["role"] == "tool" and waiting:
            yield {"role": "assistant", "content": None, "tool_calls": [waiting.pop(0)]}


def _sent(unit: Unit, message: Message) -> str:
    if stub := unit.stub(message):
        return quote_after_note(stub.text)
    return quote_model(message.text) if isinstance(message, Assistant) else quote(whole_text(message))


def _arguments(unit: Unit, reply: Assistant, index: int) -> str:
    if stub := unit.stub(reply, index):
        return quote_before_note(stub.text)
    return sent_arguments(reply.calls[index])


def sent_arguments(call: ToolCall) -> str:
    if not (parsed := call.parsed()):
        return "{}"
    # An escaped half of a surrogate pair, or a NaN, passes Python's parser but not a provider's.
    # And an escape can hide our mark.
    plain = json.dumps(parsed, ensure_ascii=False)
    if re.search(r"\\u(?:[dD][89a-fA-F]|0000)|NaN|Infinity", call.arguments) or quote_model(plain) != plain:
        plain = json.dumps(json.loads(call.arguments, parse_constant=str), ensure_ascii=False)
        return quote_model(storable(plain)).replace("\\u0000", "\\ufffd")
    return call.arguments


def valid_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def _key(place: int | str, text: str) -> str:
    return f"{place}.{len(text)}"  # a place's text changes only by being cut short


def _parts(content: str | list[Json]) -> list[Json]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content.strip() else []


def _joined(message: Json, content: str | list[Json]) -> Json:
    if isinstance(message["content"], str) and isinstance(content, str):
        return message | {"content": f"{message['content']}\n\n{content}"}
    return message | {"content": _parts(message["content"]) + _parts(content)}


def _mark_for_cache(messages: list[Json], stable: set[int], model: Model) -> None:
    """Also mark the end, and the previous request's end, which Anthropic may not find by itself. It allows four."""
    mark = {"cache_control": {"type": "ephemeral"} | ({"ttl": "1h"} if model.spec.cache_ttl == "1h" else {})}
    replies = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    places = {*stable, len(messages) - 1, replies[-1] - 1 if replies else 0}
    for place in places & set(range(len(messages))):
        message = messages[place]
        if isinstance(message["content"], list):
            *others, last = message["content"]
            messages[place] = message | {"content": [*others, last | mark]}
        elif message["role"] != "assistant":
            messages[place] = message | mark
