"""A real chat on the strict server, driven the way a front end drives one."""

import asyncio
import random
import re

import pytest

from ctxchat.cli.arguments import parse
from ctxchat.cli.wiring import open_chat
from ctxchat.commands.inbox import Inbox
from ctxchat.core.entry import Compaction, Cut, Shrink
from ctxchat.core.event import Failed, Logged, Notice, TurnEnded
from ctxchat.tools.tool import Job, Tool
from tests.server import Reply

SUMMARY = "## Intent\nThe user is chatting about many things.\n## Known\nNothing that is still open."
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
WORDS = "river stone quiet morning garden window letter market bridge orange silver winter engine paper cloud".split()  # noqa: SIM905


def prose(words, seed=0):
    rng = random.Random(seed)
    return " ".join(rng.choice(WORDS) + ("." if at % 12 == 11 else "") for at in range(words))


def filler(count, words=120):
    return [f"Note {number}: {prose(words, number)}" for number in range(count)]


def is_summary(request):
    return len(request.messages) == 1 and request.text.startswith(("<transcript>", "<summary>", "<quoted>"))


def summarise(request):
    return SUMMARY if is_summary(request) else None


class Permitter:
    """A user who gives these verdicts in turn."""

    def __init__(self, *verdicts):
        self.verdicts, self.asked = list(verdicts), []

    async def permit(self, question):
        self.asked.append(question)
        return self.verdicts.pop(0)


class Driver:
    """`chat` and `inbox` are the real ones. `events` holds everything that they have emitted."""

    def __init__(self, home, server, worker, workspace):
        self.home, self.server, self.worker, self.workspace = home, server, worker, workspace
        self.chat = self.inbox = None
        self.events = []
        server.respond = summarise

    def build(self, *flags, window=8192, model="openai/mock", **settings):
        """A chat that has not begun. A setting is written as context__keep="2 messages"."""
        settings = {"retry__delay": 0, "context__background": "false"} | settings
        argv = ["--workspace", str(self.workspace), *flags]
        argv += [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
        if model:
            argv += ["-m", model, "--api-base", self.server.url if model.startswith("openai/") else self.server.origin]
        if window:
            self.server.window = window
            argv += ["--window", str(window)]
        self._built = flags, {"window": window, "model": model} | settings
        self.chat = open_chat(self.home, parse(argv), self.worker)
        self.inbox = Inbox(self.chat)
        self.chat.subscribe(self.events.append)
        return self

    async def open(self, *flags, **options):
        await self.close()
        self.build(*flags, **options).chat.begin()
        self.agent = await self.chat.agent()
        return self

    async def resume(self, **changes):
        flags, options = self._built
        return await self.open(*flags, "-r", self.chat.session_id, **options | changes)

    async def send(self, *inputs):
        if self.chat is None:
            await self.open()
        for text in inputs:
            self.inbox.submit(text)
            await self.inbox.drain()
        faults = [event.text for event in self.of(Failed) if event.kind == "internal"]
        assert not faults, (self.home.logs / "ctxchat.log").read_text()

    async def read_files(self, count, words=150, start=0):
        """So many turns in which the model reads a file of its own."""
        for number in range(start, start + count):
            (self.workspace / f"{number}.txt").write_text(f"file{number}mark {prose(words, number)}")
            self.server.script(reads(f"{number}.txt"), f"Read {number}.")
            await self.send(f"Read file {number}.")

    async def attach(self, name, text):
        (self.workspace / name).write_text(text)
        await self.send(f"/attach {name}")

    def add_tool(self, name, run, side_effects=True):
        """`run` is an async function of the arguments."""

        async def prepare(arguments):
            return Job(lambda: run(arguments))

        tool = Tool(name, "For a test.", {"type": "object", "properties": {}}, prepare, side_effects)
        self.agent.engine.configure([tool, *(each for each in self.agent.engine.tools.values() if each.name != name)])

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.005)

    async def close(self):
        if self.inbox:
            await self.inbox.close()
            self.chat.services.catalog.database.close()
            self.inbox = None

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def logged(self, kind):
        return [event.entry for event in self.of(Logged) if isinstance(event.entry, kind)]

    def shrinks(self, action):
        return [cut for cut in self.logged(Shrink) if cut.action == action]

    @property
    def cuts(self):
        return self.logged(Cut)

    @property
    def compactions(self):
        return self.logged(Compaction)

    @property
    def notices(self):
        return "\n".join(event.text for event in self.of(Notice))

    @property
    def errors(self):
        return "\n".join(event.text for event in self.of(Failed))

    @property
    def outcome(self):
        return self.of(TurnEnded)[-1].outcome

    @property
    def requests(self):
        """Those of the chat itself."""
        return [request for request in self.server.requests if not is_summary(request)]

    @property
    def summary_requests(self):
        return [request for request in self.server.requests if is_summary(request)]

    @property
    def last(self):
        return self.requests[-1]


@pytest.fixture
async def chat(home, server, worker, workspace):
    driver = Driver(home, server, worker, workspace)
    yield driver
    await driver.close()


def reads(*paths):
    return Reply(calls=[("read_file", {"path": path}) for path in paths])


def stored_messages(request):
    """The messages without the tail and the cache marks, which belong to one request only."""
    messages = [{key: value for key, value in each.items() if key != "cache_control"} for each in request.messages]
    if isinstance(last := messages[-1]["content"], str):
        messages[-1]["content"] = re.split(r"(?:^|\n\n)\[ctxchat: (?:this is a notice|recalled|remembered)", last)[0]
    return messages if messages[-1]["content"] else messages[:-1]
