"""One session of 10 million tokens through a window of 8,192."""

import json
import random
import time
from collections import Counter
from collections.abc import AsyncIterator
from statistics import median
from typing import NamedTuple

from benchmarks import text
from benchmarks.figure import Figure
from benchmarks.rig import rig
from ctxchat.core.entry import Result
from ctxchat.formats.exporting import export_json
from tests.harness import Driver
from tests.server import Reply

TOKENS = 10_000_000
WINDOW = 8192
# Every round has the same turns in the same order, so that early and late ones can be compared.
ROUND = ("chat", "tools", "chat", "Chinese", "chat") * 4 + ("paste",)
MOST_SLOWDOWN = 1.5


class Turn(NamedTuple):
    kind: str
    seconds: float
    cpu_seconds: float  # of the thread that runs the engine
    texts: list[str]
    cuts: int
    done: bool


async def run() -> AsyncIterator[Figure]:
    rng, turns, tokens = random.Random(1), list[Turn](), Counter[str]()
    with rig() as bench:
        async with bench.user() as driver:  # or the worker's start would flatter the comparison
            await driver.open(window=WINDOW)
            for kind in ROUND:
                await _turn(driver, kind, rng, 0)
        async with bench.user() as driver:
            server = driver.server
            server.keep = 1
            window = (await driver.open(window=WINDOW)).agent.window
            while tokens.total() < TOKENS:
                for kind in ROUND:
                    turns.append(await _turn(driver, kind, rng, len(turns)))
                    tokens[kind] += sum(map(window.meter.count, turns[-1].texts))
            exported = json.loads(export_json(window.session.conversation()))["messages"]

    yield Figure("tokens", f"{tokens.total():,} in {len(turns):,} turns, with {sum(t.cuts for t in turns):,} cuts")
    for kind, count in Counter(turn.kind for turn in turns).items():
        yield Figure(f"  {kind}", f"{count / len(turns):.0%} of turns, {tokens[kind] / tokens.total():.0%} of tokens")
    yield Figure("refused requests", f"{server.refusals} of {server.count:,}", "0", server.refusals == 0)
    unanswered = sum(not turn.done for turn in turns)
    yield Figure("turns without an answer", str(unanswered), "0", unanswered == 0)
    said = [each for turn in turns for each in turn.texts]
    found = [message["content"] for message in exported if message["role"] != "system"]
    same = sum(ours == theirs for ours, theirs in zip(said, found, strict=False))
    yield Figure("messages in the export, whole and in order", f"{same:,} of {len(said):,}", "all", said == found)
    rounds = len(turns) // len(ROUND)
    edge = len(ROUND) * max(round(rounds / 100), 1)
    # At first recall has nothing to search. Its work then grows to a bound, which a tenth of the session reaches.
    after_a_tenth = turns[len(ROUND) * (rounds // 10) :]
    for name, clock in (("wall time", "seconds"), ("engine's CPU time", "cpu_seconds")):
        first, early, last = (_typical(part, clock) for part in (turns[:edge], after_a_tenth[:edge], turns[-edge:]))
        value = f"{first * 1000:.0f} ms at first, {early * 1000:.0f} ms after a tenth, {last * 1000:.0f} ms at the end"
        yield Figure(f"a turn, {name}", value)
        slowdown = last / early
        yield Figure("  the end against a tenth", f"{slowdown:.2f}×", f"≤ {MOST_SLOWDOWN}×", slowdown <= MOST_SLOWDOWN)


async def _turn(driver: Driver, kind: str, rng: random.Random, number: int) -> Turn:
    question, answer, steps = text.prose(rng, 100), text.prose(rng, 200), []
    if kind == "Chinese":
        question, answer = text.chinese(rng, 100), text.chinese(rng, 200)
    elif kind == "paste":
        question = "\n\n".join([question, text.log(rng, 900), text.code(rng, 250), text.chinese(rng, 5000)])
    elif kind == "tools":
        (driver.workspace / "small.py").write_text(text.code(rng, 8))
        (driver.workspace / "large.log").write_text(text.log(rng, 120))
        calls = [("read_file", {"path": path}) for path in ("small.py", "large.log")]
        steps = [Reply(text.prose(rng, 12), calls)]
    question = f"Turn {number}. {question}"
    driver.server.script(*steps, answer)
    driver.events.clear()
    start, cpu_start = time.perf_counter(), time.thread_time()
    await driver.send(question)
    seconds, cpu_seconds = time.perf_counter() - start, time.thread_time() - cpu_start
    texts = [question, *(step.text for step in steps), *(result.text for result in driver.logged(Result)), answer]
    return Turn(kind, seconds, cpu_seconds, texts, len(driver.cuts), driver.outcome == "done")


def _typical(turns: list[Turn], clock: str) -> float:
    """The mean turn, with each kind at its median, so that one stall of the machine does not decide."""
    medians = {kind: median(getattr(turn, clock) for turn in turns if turn.kind == kind) for kind in set(ROUND)}
    return sum(medians[kind] for kind in ROUND) / len(ROUND)
