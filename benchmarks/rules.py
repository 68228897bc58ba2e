"""Standing instructions under a summariser that forgets everything, and ordinary messages taken for them."""

import random
import re
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks import text
from benchmarks.conversations import load
from benchmarks.figure import Figure
from benchmarks.rig import Rig, rig
from ctxchat.context.cuts.rules import Quotes, update_rules
from ctxchat.core.entry import User

COMPACTIONS = 20
WINDOW = 32_000


async def run() -> AsyncIterator[Figure]:
    with rig() as bench:
        for name, messages in _lists().items():
            lost = await _lost(bench, messages)
            yield Figure(f"still sent, {name}", f"{len(messages) - len(lost)} of {len(messages)}", "all", not lost)
            for instruction in lost:
                yield Figure("  lost", instruction)
    for name, conversations in load("LoCoMo", "KdConv", "tau-bench").items():
        said = [turn.said for each in conversations for turn in each.turns]
        taken = sum(bool(update_rules((), [User(id=1, text=each)], {1}, Quotes(), {})) for each in said)
        yield Figure(f"ordinary messages taken for one, {name}", f"{taken / len(said):.2%} ({taken} of {len(said):,})")


def _lists() -> dict[str, list[str]]:
    _, *parts = re.split(r"^\[(.+)\]$", Path(__file__).with_name("instructions.txt").read_text("utf-8"), flags=re.M)
    return {name: lines.strip().splitlines() for name, lines in zip(parts[::2], parts[1::2], strict=True)}


async def _lost(bench: Rig, messages: list[str]) -> list[str]:
    rng = random.Random(4)
    async with bench.user() as driver:
        driver.server.keep = 2
        await driver.open(window=WINDOW)
        await driver.send("Hello.")  # the opening message is kept whatever it says
        for message in messages:
            await driver.send(re.sub("[«»]", "", message))
        for _ in range(COMPACTIONS):
            await driver.send(text.prose(rng, 600), text.prose(rng, 100), "/compact")
        await driver.send("Where were we?")
        assert len(driver.compactions) == COMPACTIONS, driver.errors + driver.notices
        instructions = [re.search("«(.*)»", message)[1] for message in messages]
        return [each for each in instructions if not driver.last.mentions(each)]
