"""Runs one turn: makes room, asks the model, runs its calls, and repeats that until the model has answered.

A turn always gets its first request. Before each later one the loop looks at the turn's allowance. When that covers
only one more request, the model is asked to conclude, and any calls in that last reply are refused.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ctxchat.agent.compaction.cutter import CompactionOrder, Cutter
from ctxchat.agent.compaction.pipeline import Pipeline
from ctxchat.agent.forecast.alerts import Alerts
from ctxchat.agent.forecast.forecaster import Forecaster
from ctxchat.agent.model.calls import ModelAccess
from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.modes import ModeSwitch
from ctxchat.agent.reply import Replier
from ctxchat.agent.rescue import Rescuer
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.tools.runner import ToolRunner
from ctxchat.agent.turn.briefing import Briefing
from ctxchat.agent.turn.inserts import Inserts
from ctxchat.agent.turn.ordered_change import next_call
from ctxchat.agent.turn.state import Turn
from ctxchat.agent.turn.stray_call import REMINDER, ends_with_a_call
from ctxchat.context.warner import Use
from ctxchat.core.entry import Assistant, Result
from ctxchat.core.error import ChatError
from ctxchat.core.event import Answered, Failed, Notice, Outcome, TurnEnded
from ctxchat.core.message import Json
from ctxchat.core.model import Purpose
from ctxchat.core.text import plural, storable
from ctxchat.core.traits import Traits, text_argument, traits_of
from ctxchat.recall.embedding import Embeddings

_LONGEST_FOCUS = 500  # characters of the topic that the model gives a compaction
_CALLS_LISTED = 3  # in the account of a turn that ran out


@dataclass(frozen=True)
class TurnLoop:
    access: ModelAccess
    front: FrontEnd
    window: ContextWindow
    cutter: Cutter
    pipeline: Pipeline
    forecaster: Forecaster
    inserts: Inserts
    modes: ModeSwitch
    alerts: Alerts
    runner: ToolRunner
    embeddings: Embeddings
    briefing: Briefing
    rescuer: Rescuer
    purpose: Purpose
    saves: bool  # whether the session is kept on disk

    async def run(self, turn: Turn) -> Outcome:
        """Run the turn within its time limit, and report how it ended. An interrupt cancels this."""
        emit = self.front.emit
        outcome: Outcome = "failed"
        try:
            await self._embed_the_past(turn)
            async with turn.allowance.timed():
                outcome = await self.steps(turn)
        except TimeoutError:
            outcome = self._ran_out(turn.allowance.uses()[-1], turn)
        except asyncio.CancelledError:
            outcome = "interrupted"
            raise
        except ChatError as error:
            emit(Failed(error.kind, error.text, error.wanted_key))
            if error.kind not in ("too_big", "storage", "filtered") and self.saves:
                emit(Notice(f"Your message is saved. {self._way_to_resend()} sends it again."))
        finally:
            self.alerts.announce()
            emit(TurnEnded(outcome))
        return outcome

    async def _embed_the_past(self, turn: Turn) -> None:
        """In a script, embed what was said before. That takes the turn's money, but none of its time."""
        if self.embeddings.in_script and self.window.view.has_a_past:
            with turn.allowance.paused():
                await self.embeddings.caught_up(self.window.session.log)

    async def steps(self, turn: Turn) -> Outcome:
        """Run the turn, and leave its time limit and its failure to the caller."""
        with self.forecaster.during(turn):
            return await self._steps(turn)

    async def _steps(self, turn: Turn) -> Outcome:
        window = self.window
        tried = turn.repeats.tried  # empty until the first tool call
        if self.inserts.outdated(edits=False):  # forgotten in another session
            self.cutter.drop_inserts()
        while True:
            if tried and (spent := turn.short_of(1, 0)):  # no summary for a request that will not be sent
                return self._ran_out(spent, turn)
            if tried and await self.front.take_waiting():
                turn.recall_due = True
            await self._make_room(turn)
            await self.forecaster.recall(turn)
            if tried and (spent := turn.short_of(1, window.tokens)):
                return self._ran_out(spent, turn)
            closing_limit = turn.short_of(2, window.tokens) if tried else None
            self.alerts.announce()
            self.forecaster.log_inserts(turn)
            replier = Replier(self.access, window, turn, self.purpose, lambda: self._prepare_again(turn), self.rescuer)
            guide = None if closing_limit else self._call_to_make(turn)
            reply = await replier.reply(concluding=closing_limit is not None, guide=guide)
            turn.room_is_made = False
            if closing_limit:
                self.runner.refuse(reply, "the turn's budget is used up")
                spent = next(use for use in turn.allowance.uses() if use.limit == closing_limit.limit)
                return self._ran_out(spent, turn)
            if self._reminds_of_stray_call(reply, turn):
                continue
            if not reply.calls:
                outcome = self._ended(reply)
                if self._accept_answer(reply, turn):
                    return outcome
                if spent := turn.short_of(1, window.tokens):
                    return self._ran_out(spent, turn)
                continue
            results = await self.runner.run(reply, turn.allowance.paused)
            turn.advice = turn.repeats.advice(reply, results, self.runner.changing)
            await self.pipeline.offload_arrivals()
            if focuses := _asked_for(reply, results, lambda tool: tool.focus_argument):
                focus = focuses[-1][:_LONGEST_FOCUS]
                await self._compact(CompactionOrder(focus=focus, most_cost=turn.allowance.money_left), turn)
            if questions := _asked_for(reply, results, lambda tool: tool.question_argument):
                # As a reply, it stays in the transcript and outlasts a resume like any other.
                window.session.append(Assistant(text="\n\n".join(questions), model=reply.model))
                if turn.schema:
                    raise ChatError("schema", f"The model asked a question instead of answering: {' '.join(questions)}")
                return "needs_user"

    def _call_to_make(self, turn: Turn) -> Json | None:
        """Return the schema that holds a small model to its file tools, where the user has ordered a change."""
        window = self.window
        if not window.model.profile.small or turn.schema or self.modes.mode == "plan":
            return None
        return next_call(window.view, window.builder.tools(window.view))

    def _reminds_of_stray_call(self, reply: Assistant, turn: Turn) -> bool:
        """Return whether the model is asked about a call that it left in its text. It is never asked twice in a row."""
        window = self.window
        server_parses_calls = window.model.profile.shows_calls
        is_stray = not server_parses_calls and ends_with_a_call(reply, window.builder.tools(window.view))
        turn.reminded = is_stray and not turn.reminded and not turn.short_of(1, window.tokens)
        if turn.reminded:
            turn.advice = REMINDER
        return turn.reminded

    async def _make_room(self, turn: Turn) -> None:
        turn.room_is_made = False
        self.briefing.refresh()  # files that were too long may have been shortened
        self.briefing.log()
        await self.pipeline.make_room(turn.allowance)
        if self.briefing.refresh():  # a cut has begun the request anew
            await self.pipeline.make_room(turn.allowance)
        self.briefing.log()
        turn.room_is_made = True

    async def _prepare_again(self, turn: Turn) -> None:
        await self._make_room(turn)
        self.forecaster.log_inserts(turn)

    async def _compact(self, order: CompactionOrder, turn: Turn) -> None:
        try:
            cut = await self.cutter.compact(order)
        except ChatError as error:
            self.front.emit(Notice(f"The summary that the model asked for failed. {error.text}"))
            return
        if cut and cut.strategy != "window":
            turn.allowance.step()

    def _way_to_resend(self) -> str:
        command = "/continue" if self._concluded else "/retry"
        return command if self.front.on_screen else f"`ctxchat run -c {command}`"

    @property
    def _concluded(self) -> bool:
        """Return whether the conversation ends with a conclusion that a turn's budget forced."""
        last = self.window.view.last
        return last is not None and isinstance(last.head, Assistant) and last.head.finish == "budget"

    def _ended(self, reply: Assistant) -> Outcome:
        if reply.finish == "length" and not reply.text.strip():
            room = f"all the {self.window.budget.reserve:,} tokens of its reply"
            way_out = "Raise max_output in its [models] table, or lower its reasoning effort."
            raise ChatError("server", f"The model spent {room} on thinking, and wrote no answer. {way_out}")
        if reply.finish == "length":
            self.front.emit(Notice("The reply reached its length limit. /continue asks for the rest."))
        elif not reply.text.strip():
            raise ChatError("server", "The model sent an empty reply.")
        return "done"

    def _accept_answer(self, reply: Assistant, turn: Turn) -> bool:
        """Return whether the answer is final. One that does not fit the turn's schema is asked for once more."""
        if turn.schema is None:
            return True
        try:
            value = turn.schema.value(reply.text)
        except ValueError as fault:
            if turn.misfit:
                raise ChatError("schema", f"The second answer does not fit the schema either. {fault}") from None
            self.front.emit(Notice(f"The answer does not fit the schema, so it is asked for once more. {fault}"))
            turn.misfit = storable(str(fault))
            return False
        self.front.emit(Answered(value))
        return True

    def _ran_out(self, use: Use, turn: Turn) -> Outcome:
        lines = [f"The turn stopped because it used {use} (limits.{use.limit})."]
        if turn.repeats.tried:
            successes = plural(turn.repeats.successes, "tool call")
            lines.append(f"Established: {successes} of {len(turn.repeats.tried)} succeeded. The latest:")
            lines += [f"  {each}" for each in turn.repeats.tried[-_CALLS_LISTED:]]
        if self._concluded:
            lines.append("Missing: what the model names in its conclusion.")
        else:
            lines.append("Missing: the model's final answer.")
        self.front.emit(Notice("\n".join([*lines, "/continue goes on with a fresh budget."])))
        return "budget"


def _asked_for(reply: Assistant, results: Sequence[Result], argument_of: Callable[[Traits], str]) -> list[str]:
    """Return an argument's text from each call that succeeded, and whose tool has such an argument."""
    texts = []
    for result in results:
        if result.success and (argument := argument_of(traits_of(result.name))):
            texts.append(storable(text_argument(reply.calls[result.index].meant(), argument).strip()))
    return texts
