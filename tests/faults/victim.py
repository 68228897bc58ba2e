"""A process that chats without end until it is killed, and the check of what it left behind.

Its model is a stand-in, since litellm would take seconds to load for each victim. The check goes through real litellm.
"""

import asyncio
import multiprocessing
import random
import time
from pathlib import Path

from ctxchat.agent.chat import Chat
from ctxchat.agent.runtime import FrontEnd, Runtime
from ctxchat.api.inbox import Inbox
from ctxchat.config.home import Home
from ctxchat.config.settings import Settings
from ctxchat.core.entry import Assistant, Result, User
from ctxchat.core.event import Calling, Logged, Requested
from ctxchat.core.message import ToolCall
from ctxchat.core.model import Choice, Completion, Delta
from ctxchat.providers.catalog.tokenizer import load_tokenizer
from ctxchat.store import database, schema
from ctxchat.store.catalog import Catalog, Record
from tests.harness import SUMMARY, prose

MOMENTS = ("sending", "streaming", "compacting", "offloading", "migrating")
WINDOW = 4096

load_tokenizer("o200k_base")  # once, in the server that victims are forked from
PROCESSES = multiprocessing.get_context(
    "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
)
multiprocessing.set_forkserver_preload([__name__])


def formats(count):
    """The real migrations, and so many more that copy the whole log."""
    more = (
        f"CREATE TABLE copy{n} AS SELECT * FROM entries;\nDROP TABLE IF EXISTS copy{n - 1};\n"
        for n in range(1, count + 1)
    )
    return (*schema.MIGRATIONS, *more)


class Model:
    def __init__(self, rng):
        self._rng = rng

    async def complete(self, call, on_delta):
        text = prose(60, self._rng.random()) if call.tools else SUMMARY
        for word in text.split(" ")[:4]:
            on_delta(Delta(word + " "))
            await asyncio.sleep(0.0005)
        reading = call.tools and call.messages[-1]["role"] == "user" and self._rng.random() < 0.4
        return Completion(text, calls=(ToolCall("call_0", "read_file", '{"path": "big.txt"}'),) if reading else ())


def chat_on(home, workspace, session, seed, pipe, turns=1000, migrations=0):
    """Tells `pipe` what it is doing, and each message that a screen would show as saved."""

    def hear(event):
        match event:
            case Logged(User() | Assistant() | Result() as entry):
                pipe.send(("shown", entry.id, entry.text))
            case Requested("summary"):
                pipe.send(("compacting",))
            case Delta():
                pipe.send(("streaming",))
            case Calling():
                pipe.send(("offloading",))

    async def talk():
        rng, database.MIGRATIONS = random.Random(seed), formats(migrations)
        pipe.send(("migrating",))
        catalog = Catalog(database.Database(Path(home)))
        record = (
            catalog.find(session)
            if session
            else Record(catalog.new_id(), workspace, Choice("openai/mock", window=WINDOW))
        )
        chat = Chat(
            Runtime(Home.under(Path(home)), Settings(), catalog, Model(rng), FrontEnd(listeners=[hear])), record
        )
        inbox = Inbox(chat)
        chat.begin()
        for turn in range(turns):
            pipe.send(("sending",))
            inbox.submit(f"{seed}.{turn} {prose(150, rng.random())}")
            await inbox.drain()
        await inbox.close()

    asyncio.run(talk())


def start(*arguments, **options):
    ours, theirs = PROCESSES.Pipe(duplex=False)
    process = PROCESSES.Process(target=chat_on, args=(*arguments, theirs), kwargs=options)
    process.start()
    theirs.close()
    return process, ours


def heard(pipe):
    try:
        while True:
            yield pipe.recv()
    except (EOFError, OSError):
        pipe.close()


async def kill_and_resume(driver, seed, moment, migrations):
    """Kill a victim in the driver's session, and check that the session is whole and goes on."""
    rng, session = random.Random(seed), driver.client.session_id
    await driver.close()
    (driver.workspace / "big.txt").write_text(prose(3000))
    process, pipe = start(str(driver.home.data), str(driver.workspace), session, seed, migrations=migrations)
    shown, left = {}, 1 if moment == "migrating" else rng.randint(1, 2)
    for what, *more in heard(pipe):
        shown |= dict([more] if what == "shown" else [])
        if what == moment and (left := left - 1) == 0:
            time.sleep(rng.random() * 0.012)
            process.kill()
    process.join()
    assert left <= 0, f"The victim ended before it was {moment}."
    database.MIGRATIONS = formats(migrations)
    await driver.resume()
    stored = {entry.id: getattr(entry, "text", None) for entry in driver.chat.session.conversation().entries}
    assert {number: stored.get(number) for number in shown} == shown
    assert driver.chat.runtime.catalog.database.read("PRAGMA integrity_check") == [("ok",)]
    for cut in driver.chat.session.cuts(2):
        assert driver.chat.session.transcript_path(cut.id).read_text("utf-8") == driver.chat.session.read_stored(
            f"e{cut.id}"
        )
    await driver.send("hi")
    assert (driver.outcome, driver.server.refusals) == ("done", 0)
    return len(shown)
