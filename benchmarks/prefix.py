"""How much of a long chat's input repeats the start of the request before it."""

import random
from collections.abc import AsyncIterator

from benchmarks import text
from benchmarks.figure import Figure
from benchmarks.rig import rig
from tests.harness import is_summary, summarise
from tests.server import Reply, Request
from tests.server.counting import PrefixCache

TURNS = 400
WINDOW = 32_000
TARGET = 0.9


async def run() -> AsyncIterator[Figure]:
    with rig() as bench:
        for name, tools_every in (("chat", 0), ("chat, with a file read in one turn of four", 4)):
            async with bench.user() as driver:
                rng, tally = random.Random(2), Tally()
                driver.server.keep, driver.server.respond = 1, tally.respond
                await driver.open(window=WINDOW)
                for number in range(1, TURNS + 1):
                    if tools_every and number % tools_every == 0:
                        (driver.workspace / f"part{number}.py").write_text(text.code(rng, rng.randint(5, 40)))
                        driver.server.script(Reply(calls=[("read_file", {"path": f"part{number}.py"})]))
                    driver.server.script(text.prose(rng, rng.randint(50, 400)))
                    await driver.send(text.prose(rng, rng.randint(10, 150)))
                share = tally.repeated / tally.sent
                value = f"{share:.1%} of {tally.sent:,} tokens, {len(driver.cuts)} cuts"
                yield Figure(name, value, f"≥ {TARGET:.0%}", share >= TARGET)
                yield Figure(
                    "  counting the summary requests too", f"{tally.repeated / (tally.sent + tally.aside):.1%}"
                )


class Tally:
    def __init__(self) -> None:
        self.sent = self.repeated = self.aside = 0
        self._previous: Request | None = None

    def respond(self, request: Request) -> str | None:
        if is_summary(request):
            self.aside += request.tokens
            return summarise(request)
        cache = PrefixCache()  # the server's own remembers every earlier request, which would flatter
        for each in filter(None, (self._previous, request)):
            cache.measure(each, WINDOW)
        self.sent, self.repeated, self._previous = self.sent + request.tokens, self.repeated + request.cached, request
        return None
