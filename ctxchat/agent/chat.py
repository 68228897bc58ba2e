"""Holds the open session and its model, and the ways to change either.

Connecting to a model takes time, so it is done in the background, and whoever needs the `Agent` awaits it. A change of
model or settings wires a new agent first and closes the old one only then, so a change that fails leaves all as it was.
"""

import asyncio
import dataclasses
from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from ctxchat.agent.agent import Agent
from ctxchat.agent.model import setup
from ctxchat.agent.model.connected import REPAIRS, ConnectedModel
from ctxchat.agent.model.guesses import guess_about, missing_files
from ctxchat.agent.model.loading import EmbeddedLoader
from ctxchat.agent.model.policy import plan_budget
from ctxchat.agent.modes import ModeSwitch
from ctxchat.agent.reverting import Reverter
from ctxchat.agent.runtime import Runtime
from ctxchat.agent.session.attachments.pending import PendingAttachments
from ctxchat.agent.session.session import Session
from ctxchat.agent.surroundings.reader import SurroundingsReader
from ctxchat.agent.tools.consent import Consent
from ctxchat.agent.tools.jobs import SessionJobs
from ctxchat.agent.tools.memory import propose_memories
from ctxchat.agent.tools.toolbox import Toolbox
from ctxchat.agent.toolset import toolset
from ctxchat.config.models import resolve_model
from ctxchat.config.settings import Settings
from ctxchat.core.error import ChatError
from ctxchat.core.event import Confirm, Failed, Notice, Opened, Ready
from ctxchat.core.model import Choice
from ctxchat.core.report import SetupWanted
from ctxchat.core.text import one_line, plural, short_path
from ctxchat.providers.local.embedded import is_embedded
from ctxchat.recall.memories import Memories
from ctxchat.store.catalog import Record
from ctxchat.tools.files.workspace import Workspace
from ctxchat.tools.rules import check_rules, name_warnings
from ctxchat.tools.shell.jobs import Jobs

_NO_MODEL = "No model is chosen. /setup finds one, and /model takes a name."


class Chat:
    def __init__(self, runtime: Runtime, record: Record, *, writable: bool = True, recorded: bool = False) -> None:
        """`record` holds the model and workspace to use, which may differ from those that were saved."""
        self.runtime = runtime
        self.recorded = recorded  # the replies are a recording, so there is no model to choose
        self.attachments = PendingAttachments(runtime.emit)
        self.toolbox = Toolbox(runtime.home, runtime.settings, Path(record.workspace), runtime.emit)
        self.jobs = Jobs(lambda text: runtime.emit(Notice(text)))
        self.loader = EmbeddedLoader(runtime.transport, runtime.front)
        self.connected: Agent | None = None  # once the model is ready
        self._connection_task: asyncio.Task[ChatError | None] | None = None
        self._trust_task: asyncio.Task[None] | None = None  # asks the user whether to trust the folder
        self._tools_version: int | None = None  # of the toolbox when the agent got its tools; None until it starts
        self._started_in = _current_folder()
        session = Session(runtime.catalog, record, runtime.emit, writable=writable)
        self.modes = ModeSwitch(runtime.mode, session, by_flag=runtime.mode_by_flag)
        runtime.front.listeners.append(self.modes.hear)
        self._enter(session)

    @property
    def settings(self) -> Settings:
        return self.runtime.settings

    @property
    def folder(self) -> Path:
        """Return the folder that the user's paths are relative to. It is the workspace, while that exists."""
        return self._workspace.root if self._workspace.root.is_dir() else self._started_in

    @property
    def memories(self) -> Memories:
        return Memories(self.runtime.catalog.database, self.session.record.workspace)

    @property
    def reverter(self) -> Reverter:
        return Reverter(self.session, self._workspace, self.runtime.front)

    def begin(self) -> None:
        """Find out about the model in the background. Ready or Failed follows, or the set-up screen."""
        emit = self.runtime.emit
        choice = self.session.record.choice
        first = self._tools_version is None

        async def connect() -> ChatError | None:
            chosen = (choice.name or self.settings.model or "").strip()
            if not chosen and self.runtime.front.on_screen:
                emit(SetupWanted(_NO_MODEL))
                return None
            try:
                if not chosen:
                    raise ChatError("settings", f"No model is chosen. {await setup.advice(self.settings)}")
                await self._connect(self.runtime, choice, strict=first and self.session.empty)
            except Exception as error:
                failure = self.runtime.explained(error)
                emit(Failed(failure.kind, failure.text))
                return failure
            return None

        self._disconnect()
        if first and self.session.writable:
            self._tools_version = 0
            self.toolbox.start()
            self._warn_of_names(self.settings.tools.allow)
        self.session.report_damage()
        self._tell_of_other_folder()
        if proposed := [memory for memory in self.memories.all() if memory.proposed]:
            emit(Notice(f"{plural(len(proposed), 'fact')} proposed for memory: /memory to keep or forget."))
        self._connection_task = asyncio.create_task(connect())

    async def agent(self) -> Agent:
        """Wait until the model is ready, or raise ChatError with the reason why it is not."""
        error = await self._await_connection()
        if self.connected is None:
            raise error or ChatError("settings", _NO_MODEL)
        self.renew_tools()
        return self.connected

    def renew_tools(self) -> None:
        """Offer the model its tools anew if they have changed, unless it is in a turn."""
        if self.connected and not self.connected.turn and self._tools_version not in (None, self.toolbox.version):
            self._tools_version = self.toolbox.version
            self.connected.offer(toolset(self.connected, self.toolbox))

    async def agent_with_tools(self) -> Agent:
        """Return the agent for a turn, once the MCP servers have had a moment to start."""
        await self.toolbox.wait_for_servers()
        await self.agent()
        if self._trust_task:
            await asyncio.shield(self._trust_task)
        await self._settle_workspace()
        # Without a screen to give the message back to, the turn goes on: it saves the message and meets the same fault.
        if (error := await self.loader.wait()) and self.runtime.front.on_screen:
            raise error
        return await self.agent()

    async def switch_model(self, choice: Choice) -> Agent:
        self.refuse_if_recorded()
        await self._await_connection()
        self.session.scratch.put("learned", None)  # the user's word beats a window that was learned
        before = self.session.record.choice
        agent = await self._connect(self.runtime, choice, strict=False)
        if choice != before:
            agent.cutter.drop_inserts()
        return agent

    async def change_effort(self, effort: str | None) -> None:
        self.refuse_if_recorded()
        await self._connect(self.runtime, replace(self.session.record.choice, effort=effort), strict=False)

    def refuse_if_recorded(self) -> None:
        if self.recorded:
            raise ChatError("usage", "This is a recording. For a real model, quit and start `ctxchat` by itself.")

    async def change_settings(self, settings: Settings) -> None:
        """Settings that cannot work are refused, and the old ones stay."""
        check_rules(settings.tools.allow, "/set")
        await self._await_connection()
        runtime = dataclasses.replace(self.runtime, settings=settings)
        old = self.connected
        choice = self.session.record.choice if settings.model == self.settings.model else Choice(settings.model)
        if old and resolve_model(settings, choice) == old.window.model.spec:
            # A size that was lowered for this model earlier is no reason to refuse another setting.
            _, lowered = plan_budget(self.settings, old.window.model, strict=False)
            await self._wire(runtime, old.window.connected, strict=not lowered)
        elif choice.name:
            await self._connect(runtime, choice, strict=False)
        self._warn_of_names(each for each in settings.tools.allow if each not in self.settings.tools.allow)
        self.runtime = runtime
        await self.toolbox.change_settings(settings)
        if self.connected:
            self.connected.offer(toolset(self.connected, self.toolbox))

    def trust(self, trusted: bool) -> None:
        """Take the user's word on this folder. A no outweighs --trust, also in the sessions that follow."""
        if not trusted and self.runtime.trusted == self._workspace.root:
            self.runtime = dataclasses.replace(self.runtime, trusted=None)
        self.surroundings.trust(trusted)

    async def wind_up(self) -> None:
        """Propose memories from a session that the user is ending. A failure of this stops nothing."""
        if self.settings.memory.extract and self.connected and self.runtime.home.saves:
            try:
                await propose_memories(self.memories, self.session, self.connected.summariser, self.runtime.emit)
            except ChatError as error:
                self.runtime.emit(Notice(f"Nothing could be proposed for memory. {error.text}"))

    def open(self, record: Record, *, continues: bool = False) -> None:
        """Go over to another session, which keeps its own model and workspace if it has them.

        A fork or a hand-off `continues` the open one.
        """
        now = self.session.record
        if record.id == now.id:
            return
        choice = record.choice if record.choice.name else now.choice
        workspace = record.workspace or str(self.folder)
        session = Session(self.runtime.catalog, replace(record, choice=choice, workspace=workspace), self.runtime.emit)
        self._disconnect()
        self.session.close()
        self.modes.enter(session, continues=continues)
        self._enter(session)
        self.toolbox.move(Path(workspace))
        self.runtime.emit(Opened())
        self.begin()

    async def close(self) -> None:
        self._disconnect()
        self.session.close()
        await self.jobs.close()
        await self.toolbox.servers.close()

    def _enter(self, session: Session) -> None:
        """What the model has read and what the user has allowed last while the session is open."""
        self.session = session
        home = self.runtime.home
        # The model must not be able to change ctxchat's settings, or read its keys.
        self._workspace = Workspace(
            Path(session.record.workspace), [home.config, home.data, *self.runtime.config_files]
        )
        self.consent = Consent(home, self._workspace.root, self.modes)
        self.surroundings = SurroundingsReader(home, self._workspace, self.runtime.user_folder, self.runtime.trusted)
        self._session_jobs = SessionJobs(self.jobs, session, self._workspace.root, self.runtime.front)
        self._goes_without_workspace = False

    def _warn_of_names(self, rules: Iterable[str]) -> None:
        for text in name_warnings(rules):
            self.runtime.emit(Notice(text))

    def _tell_of_other_folder(self) -> None:
        here = self.runtime.launched_in
        record = self.session.record
        if not here or self._workspace.root == Path(here) or not self._workspace.root.is_dir():
            return
        text = f"This session belongs to another folder, {short_path(record.workspace)}, and its tools work there."
        if not (latest := self.runtime.catalog.latest_in(here)):
            way = "--workspace . moves it here."
        elif self.runtime.front.on_screen:
            way = f"/sessions {latest.id} opens this folder's latest, “{one_line(latest.title or 'Untitled', 50)}”."
        else:
            way = "-c --here continues this folder's latest."
        self.runtime.emit(Notice(f"{text} {way}"))

    async def _settle_workspace(self) -> None:
        """Tools must not go to work in another folder unasked."""
        gone = self._workspace.root
        here = self._started_in
        front = self.runtime.front
        if gone.is_dir() or self._goes_without_workspace or not self.connected:
            return
        detail = f"This session worked in {gone}, which no longer exists.\nShould its tools work in {here} instead?"
        if await front.asker.confirm(Confirm("The workspace is gone", detail, "Work here", "Go on without files")):
            self.session.move(str(here))
            self._enter(self.session)
            self.toolbox.move(here)
            await self._wire(self.runtime, self.connected.window.connected, strict=False)
        else:
            self._goes_without_workspace = True
            self.connected.offer(toolset(self.connected, self.toolbox))
            text = f"The workspace {gone} no longer exists, so the model goes without file and shell tools."
            front.emit(Notice(f"{text} --workspace DIR names another."))

    async def _ask_for_trust(self) -> None:
        if await self.surroundings.ask(self.runtime.front) and self.connected:
            self.connected.briefing.refresh()
            self.runtime.emit(self.surroundings.report())

    async def _await_connection(self) -> ChatError | None:
        return await asyncio.shield(self._connection_task) if self._connection_task else None

    async def _connect(self, runtime: Runtime, choice: Choice, *, strict: bool) -> Agent:
        session = self.session
        spec = resolve_model(runtime.settings, choice)
        database = runtime.catalog.database
        connected = await ConnectedModel.load(spec, database, runtime.emit, runtime.clock, for_use=session.writable)
        connected.resume(session.scratch)
        runtime.front.told.clear()
        model = connected.model
        agent = await self._wire(runtime, connected, strict=strict and model.window_source != "guess")
        session.choose(choice)
        runtime.emit(Ready(session.record.id, choice.name or "", model.window))
        if session.writable:
            self.loader.begin(model.spec.id)
        if session.writable and runtime.front.on_screen and not self._trust_task:
            self._trust_task = asyncio.create_task(self._ask_for_trust())
        if not model.profile.tools and model.spec.tools is None and not is_embedded(model.spec.id):
            runtime.emit(Notice(f"{model.spec.id} {REPAIRS['no_tools'].told}."))
        for text in missing_files(model):
            runtime.front.tell_once(text)
        if guess := guess_about(model):
            runtime.emit(Notice(f"{guess.text} {guess.way_out}"))
        return agent

    async def _wire(self, runtime: Runtime, connected: ConnectedModel, *, strict: bool) -> Agent:
        plan_budget(runtime.settings, connected.model, strict=strict)
        await asyncio.to_thread(self.surroundings.read)
        agent = Agent(
            runtime, self.session, connected, self._workspace, self.consent, self.surroundings, jobs=self._session_jobs
        )
        agent.offer(toolset(agent, self.toolbox))
        await agent.window.warm()
        if self.connected:
            self.connected.close()
        self.connected = agent
        if self.session.writable:
            agent.embed_backlog()
        return agent

    def _disconnect(self) -> None:
        self.loader.stop()
        for task in filter(None, (self._connection_task, self._trust_task)):
            task.cancel()
        if self.connected:
            self.connected.close()
        self.connected = None
        self._connection_task = None
        self._trust_task = None


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except OSError:
        return Path.home()
