"""How long turns wait at compactions when a summary takes as long as five turns."""

import asyncio
import random
import time
from collections.abc import AsyncIterator
from statistics import median

from benchmarks import text
from benchmarks.figure import Figure
from benchmarks.rig import Rig, rig
from ctxchat.core.event import Activity, Requested
from tests.harness import SUMMARY, is_summary
from tests.server import Reply

SERVER_DELAY, USER_PAUSE = 0.15, 0.15  # seconds, which together make a turn
SUMMARY_DELAY = 5 * (SERVER_DELAY + USER_PAUSE)
COMPACTIONS = 4
WORDS = {32_000: 800, 8192: 300}  # of an average turn, by window


async def run() -> AsyncIterator[Figure]:
    with rig() as bench:
        for window in WORDS:
            waited, delays = await _chat(bench, window, background=True)
            value = f"{waited:.2f} s over {COMPACTIONS} compactions"
            yield Figure(f"waiting for a summary, window {window:,}", value, "none", waited == 0)
            yield Figure("  from input to request", _spread(delays))
        waited, delays = await _chat(bench, 8192, background=False)
        yield Figure("without context.background, window 8,192", f"{waited:.2f} s over {COMPACTIONS} compactions")
        yield Figure("  from input to request", _spread(delays))


async def _chat(bench: Rig, window: int, *, background: bool) -> tuple[float, list[float]]:
    """The time that the engine says it spent on summaries, and as a check on that, each turn's time to its request."""
    rng, events, delays, waited = random.Random(3), [], [], 0.0
    async with bench.user() as driver:
        driver.server.respond = lambda request: Reply(SUMMARY, delay=SUMMARY_DELAY) if is_summary(request) else None
        await driver.open(window=window, context__background=str(background).lower())
        driver.client.subscribe(lambda event: events.append((time.perf_counter(), event)))
        while len(driver.compactions) < COMPACTIONS:
            words = round(WORDS[window] * rng.uniform(0.5, 1.5))
            driver.server.script(Reply(text.prose(rng, words * 2 // 3), delay=SERVER_DELAY))
            events.clear()
            start = time.perf_counter()
            await driver.send(text.prose(rng, words // 3))
            sent = next(at for at, event in events if isinstance(event, Requested) and event.purpose == "chat")
            delays.append(sent - start)
            busy = [at for at, event in events if isinstance(event, Activity)]
            if any(isinstance(event, Activity) and event.text for _, event in events):
                waited += busy[-1] - busy[0]
            await asyncio.sleep(USER_PAUSE)
        assert all(cut.strategy == "summary" for cut in driver.compactions), driver.notices
    return waited, delays


def _spread(delays: list[float]) -> str:
    return f"median {median(delays) * 1000:.0f} ms, longest {max(delays) * 1000:.0f} ms of {len(delays)} turns"
