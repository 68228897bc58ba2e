"""A real chat on the strict server, driven the way a front end drives one."""

import asyncio
import json
import random

import pytest

from ctxchat.api.client import Client
from ctxchat.api.wording import worded
from ctxchat.cli.arguments import parse
from ctxchat.cli.wiring import open_chat
from ctxchat.core.entry import Compaction, Cut, Shrink
from ctxchat.core.event import Failed, Logged, Notice, TurnEnded
from ctxchat.core.report import Report
from ctxchat.tools.tool import PreparedCall, Tool
from tests.server import Reply
from tests.server.request import texts_of
from tests.server.strict import TRIAL

SUMMARY = "## Intent\nThe user is chatting about many things.\n## Known\nNothing that is still open."
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
WORDS = "river stone quiet morning garden window letter market bridge orange silver winter engine paper cloud".split()  # noqa: SIM905


def prose(words, seed=0):
    rng = random.Random(seed)
    return " ".join(rng.choice(WORDS) + ("." if at % 12 == 11 else "") for at in range(words))


def unrelated_prose(words):
    """Return a text that shares no phrase with `prose`, so that talk made of that is not about it."""
    return " sea ".join(prose(words // 2).split())


def filler(count, words=120):
    return [f"Note {number}: {prose(words, number)}" for number in range(count)]


def is_summary(request):
    return is_quoted(request) or "[ctxchat: this is a task from the chat program" in "".join(
        texts_of(request.messages[-1])
    )


def is_quoted(request):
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

    confirm = permit


class Driver:
    """`chat` and `inbox` are the real ones. `events` holds everything that they have emitted."""

    def __init__(self, home, server, worker, workspace):
        self.home, self.server, self.worker, self.workspace = home, server, worker, workspace
        self.chat = self.client = self.inbox = None
        self.events = []
        server.respond = summarise

    def build(self, *flags, window=8192, model="openai/mock", **settings):
        """A chat that has not begun. A setting is written as context__keep="2 messages"."""
        settings = {"retry__delay": 0} | settings
        argv = ["--workspace", str(self.workspace), *flags]
        argv += [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]
        if model:
            argv += ["-m", model, "--api-base", self.server.url if model.startswith("openai/") else self.server.origin]
        if window:
            self.server.window = window
            argv += ["--window", str(window)]
        self._built = flags, {"window": window, "model": model} | settings
        self.chat = open_chat(self.home, parse(argv), self.worker)
        self.client = Client(self.chat)
        self.inbox = self.client.inbox
        self.client.subscribe(self.events.append)
        return self

    async def open(self, *flags, **options):
        await self.close()
        self.build(*flags, **options).chat.begin()
        await self.chat.agent()
        return self

    @property
    def agent(self):
        return self.chat.connected

    @property
    def summary_stage(self):
        return self.agent.pipeline.background.stage

    async def resume(self, **changes):
        flags, options = self._built
        return await self.open(*flags, "-r", self.client.session_id, **options | changes)

    async def send(self, *inputs):
        if self.chat is None:
            await self.open()
        for text in inputs:
            self.inbox.submit(text)
            await self.inbox.drain()
        faults = [event.text for event in self.of(Failed) if event.kind == "internal"]
        assert not faults, (self.home.logs / "ctxchat.log").read_text()

    async def send_patiently(self, *inputs):
        """Let a summary in the background finish after each input, so that no cut depends on which is quicker."""
        for text in inputs:
            await self.send(text)
            await self.settle()

    async def settle(self):
        """Wait for the summary in the background, and for the cut that it leads to."""
        await self.client.ready()
        while True:
            await self.until(lambda: self.summary_stage != "writing")
            await asyncio.sleep(0)  # the inbox hears that it is ready
            await self.inbox.drain()
            if self.summary_stage != "writing":
                return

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
            return PreparedCall(lambda: run(arguments))

        tool = Tool(name, "For a test.", {"type": "object", "properties": {}}, prepare, side_effects)
        self.agent.offer([tool, *(each for each in self.agent.tools if each.name != name)])

    async def until(self, condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.005)

    async def close(self):
        if self.inbox:
            await self.inbox.close()
            self.chat.runtime.catalog.database.close()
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
        return "\n".join(each.text if isinstance(each, Notice) else worded(each) for each in self.of(Notice | Report))

    @property
    def errors(self):
        return "\n".join(event.text for event in self.of(Failed))

    @property
    def outcome(self):
        return self.of(TurnEnded)[-1].outcome

    @property
    def requests(self):
        """Those of the chat itself."""
        return [request for request in self.server.requests if not (is_summary(request) or TRIAL in request.text)]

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


def as_read(request):
    """All that the model reads, in order, as one text. Cache marks are no part of it."""
    rows = [json.dumps(request.body.get("tools"))]
    for message in request.messages:
        calls = [json.dumps(call) for call in message.get("tool_calls") or ()]
        thoughts = [block["signature"] for block in message.get("thinking_blocks") or ()]
        rows += [f"<{message['role']} {message.get('tool_call_id', '')}>", *thoughts, *texts_of(message), *calls]
    return "\n".join(rows)


def extends(later, earlier):
    return as_read(later).startswith(as_read(earlier))
