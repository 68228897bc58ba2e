"""Builds a completion from the chunks of a reply."""

import re

from ctxchat.core.error import ModelError
from ctxchat.core.message import RESULT_OF, Finish, Signed, ToolCall
from ctxchat.core.model import Call, Completion, Delta, Usage
from ctxchat.core.text import one_line, storable
from ctxchat.providers.stream.calls import CallJoiner
from ctxchat.providers.stream.chunk import FINISHES, Chunk
from ctxchat.providers.stream.signed import SignedFields
from ctxchat.providers.stream.think import TailSplitter, ThinkSplitter, split_unopened
from ctxchat.providers.stream.written_calls import WrittenCalls

_OUR_MARK = "[ctxchat:"
_LONGEST_REASON = 80  # characters
_LONGEST_EXPLANATION = 500
# A note announces a tool's result if it opens as ours does, or has all its words. Others only speak of some result.
_ANNOUNCES_A_RESULT = re.compile(rf"\A\s*{RESULT_OF}|{RESULT_OF} \S+, quoted")
_BAD_CALL_FINISHES = {
    "malformed_function_call": "wrote a tool call that cannot be read",  # Gemini
    "unexpected_tool_call": "called a tool that it was not given",
    "too_many_tool_calls": "made too many tool calls in a row",
    "malformed_tool_use": "wrote a tool call that cannot be read",  # Bedrock
}


class _GrowingText:
    """This text grows, and is handed out in parts that never split a surrogate pair."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._taken = 0
        self._held = ""

    def take(self, last: bool) -> str:
        new = self._held + "".join(self.pieces[self._taken :])
        self._taken = len(self.pieces)
        ends_in_half_a_pair = "\ud800" <= new[-1:] <= "\udbff"
        self._held = new[-1] if ends_in_half_a_pair and not last else ""
        return storable(new.removesuffix(self._held))

    def whole(self) -> str:
        return storable("".join(self.pieces))


class Assembly:
    def __init__(self, call: Call) -> None:
        model = call.model
        self._written_calls = WrittenCalls([] if call.schema else call.tools)
        self._may_be_calls = True  # The text is held back until it is known not to be.
        self._model = model.spec.id
        self._reasoning_field = model.profile.reasoning_field
        self._text = _GrowingText()
        self._reasoning = _GrowingText()
        self._arguments = _GrowingText()
        self._think = ThinkSplitter()
        # A model that opens with notes like ours is thinking aloud.
        self._imitation = ThinkSplitter(_OUR_MARK, "]", repeats=True)
        self._imitated = ""  # what those notes say
        # A small one that writes such a note after its answer has run on into the next turn. A larger one is quoting.
        self._run_on = TailSplitter(_OUR_MARK) if model.profile.small else None
        self._calls = CallJoiner()
        self._signed = SignedFields()
        self._refusal = ""
        self._phase = ""
        self._text_phase = ""
        self._thought_ended = False
        self._finish_reason = "stop"
        self._usage: Usage | None = None
        self._states_cost = model.profile.states_cost
        self._cost: float | None = None

    def add(self, chunk: Chunk) -> None:
        self._finish_reason = chunk.finish or self._finish_reason
        self._refusal += chunk.refusal
        self._phase = chunk.phase or self._phase
        self._text_phase = chunk.text_phase or self._text_phase
        self._add_reasoning(chunk)
        if chunk.text:
            self._write(chunk.text)
        for fragment in chunk.calls:
            self._calls.add(fragment)
            self._arguments.pieces.append(fragment.arguments)
        self._signed.add(chunk)
        self._usage = chunk.usage or self._usage
        if self._states_cost and chunk.cost is not None:
            self._cost = chunk.cost

    def take(self, *, last: bool = False) -> Delta | None:
        """Return what has come since the last time, if anything."""
        if last:
            filtered = FINISHES.get(self._finish_reason.lower()) == "filtered"
            self._write("" if filtered else self._refusal, last=True)
        if self._may_be_calls:
            text = self._text.whole()
            self._may_be_calls = bool(self._calls_in(text)) if last else self._written_calls.may_begin(text)
        text = "" if self._may_be_calls else self._text.take(last)
        delta = Delta(text, self._reasoning.take(last), self._arguments.take(last), self._text_phase)
        return delta if delta.text or delta.reasoning or delta.arguments else None

    def completion(self) -> Completion:
        """Return the whole reply. Call this after the last `take`."""
        finish = self._finish()
        text = self._text.whole()
        reasoning = self._reasoning.whole()
        if not reasoning:
            text, reasoning = split_unopened(text)
        if finish == "filtered":  # its calls may be cut short, and must not run
            explanation = storable(one_line(self._refusal, _LONGEST_EXPLANATION))
            return Completion(
                text, reasoning, finish=finish, usage=self._usage, cost=self._cost, explanation=explanation
            )
        calls, call_fields = self._calls.calls()
        if written := self._calls_in(text):
            calls = written
            text = ""
        if self._imitation.has_split and not text and not calls:
            fault = f"{self._model} imitated one of ctxchat's notes instead of answering."
            raise ModelError("no_answer", f"{fault} Try again, or choose another model.", passing=True)
        fields = self._signed.fields(self._reasoning_field)
        signed = Signed(self._model, fields, call_fields) if fields or call_fields else None
        return Completion(text, reasoning, calls, signed, finish, self._usage, cost=self._cost, phase=self._phase)

    def _calls_in(self, text: str) -> tuple[ToolCall, ...]:
        """Return the calls that a finished reply's text consists of, unless the server has parsed some itself."""
        is_whole = FINISHES.get(self._finish_reason.lower()) == "done"
        return self._written_calls.read(text) if is_whole and not self._calls.calls()[0] else ()

    def _add_reasoning(self, chunk: Chunk) -> None:
        """Each of Claude's blocks is a paragraph, since its remarks before a call come as blocks of their own."""
        if chunk.reasoning and self._thought_ended:
            self._reasoning.pieces.append("\n\n")
            self._thought_ended = False
        self._reasoning.pieces.append(chunk.reasoning)
        if any(block.get("signature") for block in chunk.thinking_blocks):
            self._thought_ended = any(self._reasoning.pieces)

    def _finish(self) -> Finish:
        if finish := FINISHES.get(self._finish_reason.lower()):
            return finish
        reason = storable(one_line(self._finish_reason, _LONGEST_REASON))
        if fault := _BAD_CALL_FINISHES.get(reason.lower()):
            text = f"{self._model} {fault} ({reason}). Try again, or choose another model."
            raise ModelError("bad_call", text, passing=True)
        text = f'The reply from {self._model} broke off with the reason "{reason}". Try again.'
        raise ModelError("broken_stream", text, passing=True)

    def _write(self, content: str, *, last: bool = False) -> None:
        text, reasoning = self._think.feed(content, last=last)
        text, imitated = self._imitation.feed(text, last=last)
        self._imitated += imitated
        if _ANNOUNCES_A_RESULT.search(self._imitated):
            # No tool has run, so all that follows is invented, or rests on what is.
            imitated += text
            text = ""
        if self._run_on:
            text, tail = self._run_on.feed(text, last=last)
            imitated += tail
        self._text.pieces.append(text)
        self._reasoning.pieces.append(reasoning + imitated)


def compaction(model: str, reply: list[Chunk]) -> Completion:
    """The finish reason is "length" whether or not it went well, so the block itself is the judge."""
    blocks = list(reply[0].compaction_blocks)
    if not blocks or not (blocks[-1].get("content") or "").strip():
        raise ModelError("server", f'{model} returned no summary. Set context.strategy to "summary".')
    signed = Signed(model, {"provider_specific_fields": {"compaction_blocks": blocks}})
    return Completion(storable(blocks[-1]["content"]), signed=signed, usage=reply[-1].usage)
