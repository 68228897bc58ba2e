"""Standing instructions at a window of 8,192, after 20 compactions by a summariser that forgets everything."""

import itertools
import re
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.preferences import real_turns
from benchmarks.rig import rig

COMPACTIONS, WINDOW, TARGET = 20, 8192, 0.9


async def run() -> AsyncIterator[Figure]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    messages, filler = (
        [line for line in lines if "«" in line and not line.startswith("#")],
        itertools.cycle(real_turns()),
    )
    with rig() as bench:
        async with bench.user() as driver:

            async def chat_on() -> None:
                said, reply = next(filler)
                driver.server.script(reply)
                await driver.send(said)

            await driver.open(window=WINDOW, context__background="false")
            for message in messages:
                await driver.send(re.sub("[«»]", "", message))
                await chat_on()
            before = len(driver.compactions)
            while len(driver.compactions) < before + COMPACTIONS:
                await chat_on()
            await driver.send("ok")  # which recalls nothing
            instructions = [re.search("«(.*)»", message)[1] for message in messages]
            lost = [each for each in instructions if not driver.last.mentions(each)]
    kept = len(messages) - len(lost)
    yield Figure("still sent", f"{kept} of {len(messages)}", "≥ 90%", kept >= TARGET * len(messages))
    for instruction in lost:
        yield Figure("  lost", instruction)
