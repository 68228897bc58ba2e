"""The loop of one turn: make room, ask the model, run its calls, and again until it has answered."""

import asyncio

from ctxchat.agent.allowance import Allowance
from ctxchat.agent.background import Background
from ctxchat.agent.calls import Runner
from ctxchat.agent.consent import Consent
from ctxchat.agent.cuts import Cutter, Order
from ctxchat.agent.engine import Engine
from ctxchat.agent.memory import Keeper
from ctxchat.agent.panel import Panel
from ctxchat.agent.pipeline import Pipeline
from ctxchat.agent.recall import Recaller
from ctxchat.agent.reply import Replier
from ctxchat.context.budget import TAIL_SHARE
from ctxchat.context.circles import Circles
from ctxchat.context.counting.piece import text_piece
from ctxchat.context.warner import Use
from ctxchat.core.entry import Assistant, System, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Failed, Notice, Outcome, Recalled, TurnEnded
from ctxchat.core.text import plural
from ctxchat.tools.files.workspace import Workspace

_FOR_A_WARNING = 50  # tokens of the tail
_ENDINGS = {
    "length": "The reply reached its length limit. /continue asks for the rest.",
    "filtered": "The provider's content filter stopped the reply.",
}


class Agent:
    """An engine with everything that acts on it."""

    def __init__(self, engine: Engine, consent: Consent, workspace: Workspace) -> None:
        self.engine, self.consent, self.workspace = engine, consent, workspace
        self.recaller = Recaller(engine, workspace)
        self.keeper = Keeper(engine.services, engine.session)
        self.cutter = Cutter(engine)
        self.background = Background(engine)
        self.pipeline = Pipeline(self.cutter, self.background)
        self.panel = Panel(self.cutter, self.keeper)
        self.runner = Runner(engine, consent)
        self.wanted_compaction: Order | None = None  # by the model, for when its calls have their results
        self.questions: list[str] = []  # that the model has for the user

    def say(self, user: User) -> User:
        session = self.engine.session
        if session.view.system is None:
            session.append(System(text=self.engine.system_prompt))
        return session.append(user)

    async def answer(self) -> Outcome:
        """Run a turn on the conversation as it stands. An interrupt cancels it."""
        engine, emit = self.engine, self.engine.services.emit
        engine.allowance = allowance = Allowance(engine.services.settings.limits)
        circles = Circles()
        outcome: Outcome = "failed"
        try:
            async with allowance.timed():
                outcome = await self.loop(allowance, circles)
        except TimeoutError:
            outcome = self._ran_out(allowance.uses()[-1], circles)
        except asyncio.CancelledError:
            outcome = "interrupted"
            raise
        except ChatError as error:
            emit(Failed(error.kind, error.text))
            if error.kind not in ("too_big", "storage"):
                way_on = "/continue" if self._concluded else "/retry"
                emit(Notice(f"Your message is saved. {way_on} sends it again."))
        finally:
            engine.allowance, engine.asides, self.wanted_compaction, self.questions = None, [], None, []
            self.panel.announce()
            emit(TurnEnded(outcome))
        return outcome

    async def loop(self, allowance: Allowance, circles: Circles) -> Outcome:
        engine = self.engine
        if not self.pipeline.due:
            self.background.give_way()
        while True:
            if circles.tried and (spent := engine.short_of(1, 0)):  # no summary for a request that will not be sent
                return self._ran_out(spent, circles)
            await self.pipeline.make_room()
            self.background.give_way()
            if not circles.tried:
                await self.bring_back()
            if circles.tried and (spent := engine.short_of(1)):
                return self._ran_out(spent, circles)
            last = engine.short_of(2) if circles.tried else None
            self.panel.announce()
            reply = await Replier(engine, self.pipeline, self.panel, concluding=last is not None).reply()
            if last:
                self.runner.refuse(reply, "the turn's budget is used up")
                return self._ran_out(next(use for use in allowance.uses() if use.limit == last.limit), circles)
            if not reply.calls:
                return self._ended(reply)
            results = await self.runner.run(reply)
            await self.pipeline.offload_arrivals()
            await self._compact_if_wanted()
            if self.questions:
                # As a reply, it stays in the transcript and outlasts a resume like any other.
                engine.session.append(Assistant(text="\n\n".join(self.questions), model=reply.model))
                return "needs_user"
            engine.asides = [piece for piece in engine.asides if piece.part != "tail"]
            if advice := circles.advice(reply, results, engine.changing):
                engine.asides.append(text_piece("tail", "advice", "user", advice))

    def close(self) -> None:
        self.background.discard()
        self.recaller.close()

    async def bring_back(self) -> None:
        """Put the memories and the passages that bear on the input into this turn's tail."""
        engine, user, settings = self.engine, self.engine.view.last_input, self.engine.services.settings.recall
        if user is None or engine.purpose != "chat":
            return
        engine.asides = [piece] if (piece := self.keeper.piece(engine, user.text)) else []
        room = min(int(engine.budget.tokens * TAIL_SHARE), engine.projector.spare(engine.view)) - _FOR_A_WARNING
        room = min(room - sum(map(engine.meter.tokens, engine.asides)), settings.budget)
        if settings.auto and room > 0:
            hits, piece = await self.recaller.for_input(user, room)
            if piece:
                engine.asides.insert(0, piece)
                engine.services.emit(Recalled(tuple(hits), engine.meter.tokens(piece), automatic=True))

    async def _compact_if_wanted(self) -> None:
        order, self.wanted_compaction = self.wanted_compaction, None
        try:
            if order:
                await self.cutter.compact(order)
        except ChatError as error:
            self.engine.services.emit(Notice(f"The compaction that the model asked for failed. {error.text}"))

    @property
    def _concluded(self) -> bool:
        """Whether the conversation ends with a conclusion that a turn's budget forced."""
        last = self.engine.view.last
        return last is not None and isinstance(last.head, Assistant) and last.head.finish == "budget"

    def _ended(self, reply: Assistant) -> Outcome:
        if reply.finish in _ENDINGS:
            self.engine.services.emit(Notice(_ENDINGS[reply.finish]))
        elif not reply.text.strip():
            raise ChatError("server", "The model sent an empty reply.")
        return "done"

    def _ran_out(self, use: Use, circles: Circles) -> Outcome:
        done = [each for each in circles.tried if each.endswith(": ok")]
        lines = [f"The turn stopped because it used {use} (limits.{use.limit})."]
        if circles.tried:
            lines.append(
                f"Established: {plural(len(done), 'tool call')} of {len(circles.tried)} succeeded. The latest:"
            )
            lines += [f"  {each}" for each in circles.tried[-3:]]
        if self._concluded:
            lines.append("Missing: what the model names in its conclusion.")
        else:
            lines.append("Missing: the model's final answer.")
        self.engine.services.emit(Notice("\n".join([*lines, "/continue goes on with a fresh budget."])))
        return "budget"
