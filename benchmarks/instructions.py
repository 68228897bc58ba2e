"""Standing instructions at a window of 8,192, after 20 compactions by a summariser that forgets everything."""

import itertools
import re
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.preferences import real_turns
from benchmarks.rig import Rig, rig

COMPACTIONS, WINDOW, TARGET = 20, 8192, 0.9


ACKNOWLEDGED = (
    "Understood, and thank you for telling me. I will keep that in mind for the rest of our conversation and apply it "
    "to everything that follows. Just say so if you would like to change it. What shall we look at next?"
)


async def run() -> AsyncIterator[Figure]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    messages = [line for line in lines if "«" in line and not line.startswith("#")]
    with rig() as bench:
        lost = await _lost(bench, messages, ACKNOWLEDGED)
        kept = len(messages) - len(lost)
        yield Figure("still sent", f"{kept} of {len(messages)}", "≥ 90%", kept >= TARGET * len(messages))
        for instruction in lost:
            yield Figure("  lost", instruction)
        lost = await _lost(bench, messages, " ".join([ACKNOWLEDGED] * 4))
        yield Figure("if each got a long answer, like a task", f"{len(messages) - len(lost)} of {len(messages)}")


async def _lost(bench: Rig, messages: list[str], answer: str) -> list[str]:
    filler = itertools.cycle(real_turns())
    async with bench.user() as driver:

        async def say(said: str, reply: str) -> None:
            driver.server.script(reply)
            await driver.send(said)

        await driver.open(window=WINDOW, context__background="false")
        for message in messages:
            await say(re.sub("[«»]", "", message), answer)
            await say(*next(filler))
        before = len(driver.compactions)
        while len(driver.compactions) < before + COMPACTIONS:
            await say(*next(filler))
        await driver.send("ok")  # which recalls nothing
        instructions = [re.search("«(.*)»", message)[1] for message in messages]
        return [each for each in instructions if not driver.last.mentions(each)]
