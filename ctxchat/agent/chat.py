"""What a front end talks to: the open session, its model, and the ways to change either."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ctxchat.agent import setup
from ctxchat.agent.attachments import Tray
from ctxchat.agent.consent import Consent
from ctxchat.agent.engine import Engine
from ctxchat.agent.loading import Loader
from ctxchat.agent.memory import Keeper
from ctxchat.agent.policy import plan_budget
from ctxchat.agent.services import Asker, Services
from ctxchat.agent.session import Session
from ctxchat.agent.speaker import Speaker
from ctxchat.agent.toolbox import Toolbox
from ctxchat.agent.toolset import toolset
from ctxchat.agent.turn import Agent
from ctxchat.config.home import Home
from ctxchat.config.models import resolve_model
from ctxchat.config.settings import Settings
from ctxchat.core.error import ChatError
from ctxchat.core.event import Activity, Event, Failed, Notice, Opened, Ready, Show
from ctxchat.core.gauge import Gauge, RequestItem
from ctxchat.core.model import Choice
from ctxchat.core.session import SessionInfo
from ctxchat.store.catalog import Record
from ctxchat.store.scratch import Scratch
from ctxchat.tools.files.workspace import Workspace

_SERVERS_WAIT = 10.0  # seconds
_NO_MODEL = "No model is chosen. /setup finds one, and /model takes a name."


class Chat:
    def __init__(self, services: Services, record: Record, *, writable: bool = True, on_screen: bool = False) -> None:
        """`record` holds the model and workspace to use, which may differ from those that were saved."""
        self.services = services
        self.session = Session(services, record, writable=writable)
        self.on_summary: Callable[[], None] = lambda: None  # one has been written in the background
        self._agent: Agent | None = None
        self._joining: asyncio.Task[ChatError | None] | None = None
        self.tray = Tray()
        self.toolbox = Toolbox(services)
        self._tools_version: int | None = None  # of the toolbox when the agent got its tools; None until it starts
        self._workspace = self._workspace_at(record.workspace)
        self._consent = Consent(services)
        self._waited = False
        self.on_screen = on_screen
        self.loader = Loader(services, on_screen=on_screen)
        self.recorded = False  # the replies are a recording, so there is no model to choose

    @property
    def settings(self) -> Settings:
        return self.services.settings

    @property
    def home(self) -> Home:
        return self.services.home

    @property
    def session_id(self) -> str:
        return self.session.record.id

    @property
    def title(self) -> str:
        return self.session.record.title

    @property
    def model_name(self) -> str:
        return self.session.record.choice.name or ""

    @property
    def folder(self) -> Path:
        return Path(self.session.record.workspace)

    @property
    def asker(self) -> Asker:
        return self.services.asker

    @asker.setter
    def asker(self, asker: Asker) -> None:
        self.services.asker = asker

    @property
    def joined(self) -> Agent | None:
        """The agent, if the model is ready."""
        return self._agent

    @property
    def keeper(self) -> Keeper:
        return Keeper(self.services, self.session)

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        self.services.listeners.append(listener)

    def begin(self) -> None:
        """Find out about the model in the background. Ready or Failed follows, or the set-up screen."""

        async def join() -> ChatError | None:
            chosen = (self.model_name or self.settings.model or "").strip()
            if not chosen and self.on_screen:
                self.services.emit(Show("setup", _NO_MODEL))
                return None
            try:
                if not chosen:
                    raise ChatError("settings", f"No model is chosen. {await setup.advice(self.settings)}")
                await self._join(self.session.record.choice, strict=first and not self.session.record.key)
            except Exception as error:
                failure = self.services.explained(error)
                self.services.emit(Failed(failure.kind, failure.text))
                return failure
            return None

        first = self._tools_version is None
        self._leave()
        if first and self.session.writable:
            self._tools_version = 0
            self.toolbox.start()
        self.session.report_damage()
        self.keeper.mention_proposals()
        self._joining = asyncio.create_task(join())

    async def agent(self) -> Agent:
        """Waits until the model is ready, or raises ChatError with the reason why it is not."""
        error = await asyncio.shield(self._joining) if self._joining else None
        if self._agent is None:
            raise error or ChatError("settings", _NO_MODEL)
        if self._tools_version not in (None, self.toolbox.version) and not self._agent.engine.allowance:
            self._tools_version = self.toolbox.version
            self._agent.engine.configure(toolset(self._agent, self.toolbox))
        return self._agent

    async def agent_with_tools(self) -> Agent:
        """For a turn: servers that are still starting get a moment, since a later change of tools costs the cache."""
        if any(server.state == "starting" for server in self.toolbox.servers.states()) and not self._waited:
            self._waited = True
            self.services.emit(Activity("Starting MCP servers"))
            try:
                await self.toolbox.servers.settle(_SERVERS_WAIT)
            finally:
                self.services.emit(Activity(""))
        await self.agent()
        # Without a screen to give the message back to, the turn goes on: it saves the message and meets the same fault.
        if (error := await self.loader.wait()) and self.on_screen:
            raise error
        return await self.agent()

    async def switch_model(self, choice: Choice) -> Agent:
        self.refuse_if_recorded()
        await self._settled()
        if self.session.record.key:
            self.session.scratch.put("learned", None)  # the user's word beats a window that was learned
        return await self._join(choice, strict=False)

    def refuse_if_recorded(self) -> None:
        if self.recorded:
            raise ChatError("usage", "This is a recording. For a real model, quit and start `ctxchat` by itself.")

    async def change_settings(self, settings: Settings) -> None:
        """Settings that cannot work are refused, and the old ones stay."""
        await self._settled()
        before, agent, choice = self.settings, self._agent, self.session.record.choice
        if settings.model != before.model:
            choice = Choice(settings.model)
        self.services.settings = settings
        try:
            if agent and resolve_model(settings, choice) == agent.engine.speaker.model.spec:
                # A size that was lowered for this model earlier is no reason to refuse another setting.
                clean = not plan_budget(before, agent.engine.speaker.model, strict=False)[1]
                agent.engine.configure(toolset(agent, self.toolbox), strict=clean)
            elif choice.name:
                await self._join(choice, strict=False)
        except ChatError:
            self.services.settings = before
            raise
        if settings.mcp != before.mcp:
            await self.toolbox.renew()

    async def wind_up(self) -> None:
        """What is done when the user ends a session. Its failure stops nothing."""
        if self.settings.memory.extract and self._agent:
            try:
                await self._agent.keeper.propose(self._agent.engine)
            except ChatError as error:
                self.services.emit(Notice(f"Nothing could be proposed for memory. {error.text}"))

    def open(self, record: Record) -> None:
        """Go over to another session, which keeps its own model and workspace if it has them."""
        now = self.session.record
        if record.id == now.id:
            return
        choice = record.choice if record.choice.name else now.choice
        workspace = record.workspace if record.workspace and Path(record.workspace).is_dir() else now.workspace
        session = Session(self.services, replace(record, choice=choice, workspace=workspace))
        self._leave()
        self.session.close()
        self.session, self._workspace, self._consent = session, self._workspace_at(workspace), Consent(self.services)
        self.services.emit(Opened())
        self.begin()

    def gauge(self, draft: str = "") -> Gauge | None:
        draft = "" if re.match(r"/[a-z-]*(?: |$)", draft) else draft
        attached = sum(tokens or 0 for _, tokens in self.attached(draft))
        return self._agent.panel.gauge(draft, attached) if self._agent else None

    def attached(self, draft: str) -> list[tuple[str, int | None]]:
        """The name and size of each file that would go with this message. A fault has its text and no size."""
        try:
            items = self.tray.pending(draft, self.folder)
        except ChatError as error:
            return [(error.text, None)]
        return [(each.name, self.tray.tokens(each, self._agent.engine) if self._agent else 0) for each in items]

    def inspect(self) -> list[RequestItem]:
        return self._agent.panel.items() if self._agent else []

    def sessions(self, query: str = "") -> list[SessionInfo]:
        return self.services.catalog.search(query)

    async def close(self) -> None:
        self._leave()
        self.session.close()
        await self.toolbox.servers.close()

    def _workspace_at(self, folder: str) -> Workspace:
        """The model must not be able to change ctxchat's settings, or read its keys."""
        return Workspace(Path(folder), protected=[self.home.config, self.home.data, *self.services.config_files])

    async def _settled(self) -> None:
        if self._joining:
            await asyncio.shield(self._joining)

    async def _join(self, choice: Choice, *, strict: bool) -> Agent:
        services, session = self.services, self.session
        speaker = await Speaker.load(resolve_model(self.settings, choice), Scratch(services.catalog.database))
        engine = Engine(services, session, speaker)
        agent, model = Agent(engine, self._consent, self._workspace), speaker.model
        agent.background.on_ready = lambda: self.on_summary()
        engine.configure(toolset(agent, self.toolbox), strict=strict and model.window_source != "guess")
        await engine.warm()
        if self._agent:
            self._agent.close()
        self._agent = agent
        session.choose(choice)
        services.emit(Ready(session.record.id, self.model_name, model.window))
        if session.writable:
            agent.recaller.catch_up()
            self.loader.begin(model.spec.id)
        if model.window_source == "guess":
            text = f"The window of {model.spec.id} is unknown, so ctxchat assumes {model.window:,} tokens."
            services.emit(Notice(f"{text} Give the real one with --window, or as window in its [models] table."))
        return agent

    def _leave(self) -> None:
        self.loader.stop()
        if self._joining:
            self._joining.cancel()
        if self._agent:
            self._agent.close()
        self._agent = self._joining = None
