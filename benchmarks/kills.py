"""One session, whose program is killed again and again at random moments."""

from collections import Counter
from collections.abc import AsyncIterator

from benchmarks.figure import Figure
from benchmarks.rig import rig
from ctxchat.store import database
from tests.faults import victim

KILLS = 200


async def run() -> AsyncIterator[Figure]:
    failures, shown, moments = [], 0, Counter[str]()
    with rig() as bench:
        async with bench.user() as driver:
            await driver.open(window=victim.WINDOW)
            await driver.send("Hello.")
            driver.server.keep = 2
            for seed in range(KILLS):
                moments[moment := victim.MOMENTS[seed % 5]] += 1
                driver.events.clear()
                try:
                    shown += await victim.kill_and_resume(driver, seed, moment, moments["migrating"])
                except AssertionError as error:
                    failures.append(f"seed {seed}, {moment}: {str(error)[:200]}")
    database.MIGRATIONS = victim.formats(0)
    yield Figure("kills", ", ".join(f"{count} {moment}" for moment, count in moments.items()))
    yield Figure("messages shown before a kill, and found after", f"{shown:,}")
    yield Figure("sessions that were whole and went on", f"{KILLS - len(failures)} of {KILLS}", "all", not failures)
    for failure in failures:
        yield Figure("  failed", failure)
