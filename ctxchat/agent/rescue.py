"""Finds a form of the request that passes, after a refusal whose reason teaches nothing.

A server may refuse what it took yesterday: reasoning that was signed for another key, an image that it cannot decode,
a tool result that its filter now objects to. Every later request would hold the same, so the chat would be over.

The search is by *trials*, which are requests that ask for one word and are no part of the conversation. A refused one
costs nothing. The first trial has no messages at all: if that is refused too, the fault is in the summary or in
the settings. Otherwise whole kinds of content are left out in turn, and at last the message is found by halving.
Nothing is cut until a trial has shown that it helps, and the cut is then logged like any other.
"""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.compaction.cutter import Cutter
from ctxchat.agent.compaction.editor import Editor
from ctxchat.agent.model.calls import ModelAccess, SideCaller
from ctxchat.agent.model.image_limits import IMAGE_LIMITS
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.prompts import prompt
from ctxchat.context.cuts.images import clear_images, seen_and_unseen
from ctxchat.context.notes import note
from ctxchat.context.request.builder import Request
from ctxchat.context.view import Unit, View
from ctxchat.core.copies import Summary
from ctxchat.core.entry import DropInserts, DropReasoning, Insert, Rewrite, Shrink, System
from ctxchat.core.error import ChatError, ErrorKind, ModelError
from ctxchat.core.event import Notice, announced
from ctxchat.core.handles import handle
from ctxchat.core.model import SMALLEST_WINDOW
from ctxchat.core.text import plural

MOST_RESCUES = 3  # for one reply

_UNEXPLAINED: tuple[ErrorKind, ...] = ("bad_request", "quota", *IMAGE_LIMITS)

_Omission = DropReasoning | Shrink | DropInserts


class _Trials(Struct, frozen=True):
    caller: SideCaller
    window: ContextWindow
    max_tokens: int  # as in the refused request, since that figure may be what the server objects to

    async def passes(self, view: View) -> bool:
        """Raise ChatError for a fault that says nothing of the request, such as a lost connection."""
        ask = Insert(topic="notice", text=note(prompt("trial")))
        request = self.window.builder.request(view, [ask], turn=True)
        try:
            await self.caller.send(replace(request.call, max_tokens=self.max_tokens), request.tokens)
        except ModelError as error:
            if error.kind not in _UNEXPLAINED:
                raise
            return False
        return True


class Rescuer:
    def __init__(self, access: ModelAccess, window: ContextWindow, cutter: Cutter, editor: Editor) -> None:
        self._access = access
        self._window = window
        self._cutter = cutter
        self._editor = editor

    async def rescue(self, refusal: ModelError, request: Request, most_cost: float | None) -> bool:
        """Leave out what the server refuses, and say so. Return whether the request is worth sending again."""
        window = self._window
        if refusal.kind not in _UNEXPLAINED or not (window.view.has_a_past or window.weights.images):
            return False
        caller = SideCaller(self._access, window.session, window.connected, "aside")
        caller.most_cost = most_cost
        try:
            with announced(self._access.front.emit, "Looking for what the server refuses"):
                done = await self._search(_Trials(caller, window, request.call.max_tokens))
        except ChatError as error:
            if error.kind == "storage":
                raise
            return False  # the refusal itself is what the user has to hear of
        if done:
            said = f": {refusal.reason}." if refusal.reason else "."
            self._access.front.emit(Notice(f"{window.model.spec.id} refused the request{said} {done}"))
        return bool(done)

    async def _search(self, trials: _Trials) -> str:
        """Return what was done, in words for the user, or nothing if no form passes."""
        view = self._window.view
        if not await trials.passes(view.before(0)):
            return await self._search_the_opening(trials)
        if await trials.passes(view):
            return "It takes the same messages now, so they are sent again."
        for omission, told in self._omissions():
            if await trials.passes(view.after(replace(omission, id=self._window.session.next_id))):
                self._log(omission)
                return f"It passes without {told}."
        return await self._find_message(trials)

    async def _search_the_opening(self, trials: _Trials) -> str:
        """Look at what stands before the messages. The user's own pins and words are for the user to change."""
        view = self._window.view
        summaries = [replace(view.summary, block=None)] if view.summary.block else []
        summaries += [Summary()] if view.summary.text else []
        for summary in summaries:
            assert view.compaction
            cut = Rewrite(id=self._window.session.next_id, cut=view.compaction.id, summary=summary, automatic=True)
            if await trials.passes(view.after(cut).before(0)):
                self._cutter.commit(cut)
                if summary.text:
                    return "It passes with the provider's own summary as plain text, so that is sent."
                return "It passes without the summary, so that is left out. /undo brings it back."
        bare = View([System(text=self._window.builder.system(view))])
        if (view.pins or view.compaction) and await trials.passes(bare):
            self._access.front.emit(Notice("The server refuses a pin, the notes or your earlier words: see /ledger."))
        return ""

    def _omissions(self) -> Iterator[tuple[_Omission, str]]:
        """Yield each kind of content that the request could go without, the least missed first."""
        builder = self._window.builder
        view = self._window.view
        if any(piece.kind == "reasoning" for piece in builder.pieces(view)):
            yield DropReasoning(), "the model's earlier reasoning, so that is no longer sent"
        if recalled := [insert for insert in view.inserts.values() if insert.topic == "recall"]:
            yield DropInserts.of_recalled(recalled), "the recalled passages, so they were dropped"
        seen, unseen = seen_and_unseen(builder, view)
        for images in dict.fromkeys(map(tuple, [seen, unseen, [*seen, *unseen]])):
            if images:
                names = ", ".join(dict.fromkeys(handle(image.entry) for image in images))
                yield clear_images(view, images), f"{plural(len(images), 'image')} of {names}, now cleared"

    def _log(self, omission: _Omission) -> None:
        if isinstance(omission, DropReasoning):
            self._window.session.append(omission)
        elif isinstance(omission, Shrink):
            self._cutter.commit(replace(omission, automatic=True))
        else:
            self._cutter.commit(omission)

    async def _find_message(self, trials: _Trials) -> str:
        """Find the shortest start of the conversation that is refused. The provider's cache holds most of each try."""
        view = self._window.view
        units = list(view.units.values())
        passing = 0
        refused = len(units)
        while refused - passing > 1:
            middle = (passing + refused) // 2
            if await trials.passes(view.before(units[middle].id)):
                passing = middle
            else:
                refused = middle
        suspect = units[passing]
        if passing and await trials.passes(view.only([suspect])):
            return self._keep_within(view.before(suspect.id), trials.max_tokens)
        if suspect.head is view.last_input:  # it is for the user to word that anew
            return ""
        return self._drop(suspect)

    def _keep_within(self, passing: View, reply: int) -> str:
        """No message is refused by itself, so it is their amount, as under a gateway's limit on bytes."""
        connected = self._window.connected
        tokens = self._window.builder.weigh(passing).tokens
        connected.model = replace(connected.model, quota=max(tokens + min(reply, tokens // 3), SMALLEST_WINDOW))
        return f"It takes a request of {tokens:,} tokens, so room is made to stay within that."

    def _drop(self, unit: Unit) -> str:
        """It is dropped and not cleared, or recall and the model's own reading would bring it back."""
        messages = self._window.session.whole_units(range(entry, entry + 1) for entry in unit.entries)
        if not messages:
            return ""
        self._editor.drop(messages, echoes=(), harmless=(), automatic=True)
        name = handle(unit.id)
        return f"It refuses {name} even by itself, so that was dropped. /restore {name} brings it back."
