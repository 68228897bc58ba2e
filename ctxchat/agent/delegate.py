"""Hands a task to a sub-agent, whose reading fills a window of its own."""

import dataclasses
from collections.abc import Callable

from msgspec import Struct

from ctxchat.agent.agent import Agent
from ctxchat.agent.model.connected import ConnectedModel
from ctxchat.agent.prompts import prompt
from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.session.session import Session
from ctxchat.agent.session.titles import title_from
from ctxchat.agent.turn.state import Turn
from ctxchat.context.counting.meter import Meter
from ctxchat.core import traits
from ctxchat.core.entry import Assistant, Spend, System, User
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Calling, Event, Logged, Notice, Requested
from ctxchat.core.gauge import Totals
from ctxchat.core.text import dollars, one_line, plural, short_count, storable
from ctxchat.core.tool import ToolError
from ctxchat.store.catalog import Record
from ctxchat.tools.tool import PreparedCall, Tool, built_in


class _Delegate(Struct):
    task: str


def delegate_tool(parent: Agent, tools_for: Callable[[Agent], list[Tool]]) -> Tool:
    async def prepare(arguments: _Delegate) -> PreparedCall:
        if not arguments.task.strip():
            raise ToolError("bad_arguments", "Describe the task in full: the sub-agent sees nothing else.")
        return PreparedCall(lambda: _SubAgent(parent, storable(arguments.task)).run(tools_for))

    description = "Have a sub-agent with an empty context and read-only tools do a task. Returns its conclusion."
    return built_in(traits.DELEGATE, description, _Delegate, prepare)


class _SubAgent:
    """A sub-agent shares the turn's allowance and the user's consent. Its window and its reads are its own."""

    def __init__(self, parent: Agent, task: str) -> None:
        self._parent = parent
        self._task = task
        self._emit = parent.runtime.emit
        self._spent = Totals()

    async def run(self, tools_for: Callable[[Agent], list[Tool]]) -> str:
        assert self._parent.turn
        allowance = self._parent.turn.allowance
        agent = self._new_agent()
        session = agent.window.session
        agent.offer(tools_for(agent))
        try:
            if spent := allowance.short_of(2, self._parent.window.tokens):
                raise ToolError("not_run", f"The turn has used {spent}, which leaves nothing for a sub-agent.")
            session.append(System(text=prompt("delegate"), surroundings=agent.briefing.current))
            agent.say(User(text=self._task))
            self._show("starting")
            turn = Turn(session.next_id, allowance, calls_to_spare=1)  # the parent still has to answer
            outcome = await agent.loop.steps(turn)
        except ChatError as error:
            raise ToolError("failed", f"The sub-agent failed: {error.text}") from error
        finally:
            agent.close()
            session.close()
            self._emit(Activity(""))
            if session.record.key:
                self._emit(Notice(f"The sub-agent took {self._bill}. /open {session.record.id} shows its transcript."))
        last = session.view.last.head if session.view.last else None
        conclusion = last.text.strip() if isinstance(last, Assistant) else ""
        stopped = " It ran out of budget, so its work is incomplete." if outcome == "budget" else ""
        return f"{conclusion or '(no conclusion)'}\n[The sub-agent's transcript is {session.record.id}.{stopped}]"

    def _new_agent(self) -> Agent:
        """Wire an agent with the parent's model, a new session, and a front end that only this sub-agent hears."""
        parent = self._parent
        front = FrontEnd(parent.runtime.front.asker, [self._hear], lasting=False)
        runtime = dataclasses.replace(parent.runtime, front=front)
        above = parent.window.session.record
        session_id = f"s{runtime.catalog.new_id()}"
        record = Record(session_id, above.workspace, above.choice, title_from(self._task), parent=above.key)
        session = Session(runtime.catalog, record, front.emit)
        meter = Meter(parent.window.meter.count, parent.window.meter.calibration)
        connected = ConnectedModel(parent.window.model, meter, parent.runtime.clock)
        workspace = parent.workspace.unread()
        return Agent(runtime, session, connected, workspace, parent.consent, parent.briefing.reader, "delegate")

    @property
    def _bill(self) -> str:
        spent = self._spent
        price = "" if spent.unpriced or not spent.calls else f", {dollars(spent.cost)}"
        return f"{plural(spent.calls, 'call')}, {short_count(spent.input + spent.output)} tokens{price}"

    def _show(self, doing: str, *, ticks: bool = False) -> None:
        self._emit(Activity(f"Sub-agent ({self._bill}): {doing}", ticks=ticks))

    def _hear(self, event: Event) -> None:
        """Of all that the sub-agent does, the user's session gets only its progress and its bills."""
        match event:
            case Logged(Spend() as spend):
                self._spent += Totals.of(spend)
                self._parent.window.session.append(spend)
            case Requested():
                self._emit(event)
            case Calling(call):
                self._show(one_line(f"{call.name} {call.arguments}", 70))
            case Activity() if event.whole:
                self._show(event.whole, ticks=event.ticks)
            case _:
                pass  # the rest is in its own transcript
