"""Facts planted early in a long chat at a window of 8,192, then asked about: are they in the request?"""

from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.conversations import Conversation, load
from benchmarks.figure import Figure
from benchmarks.recall import alternating, modes, open_history
from benchmarks.rig import Rig, rig
from ctxchat.core.words import has_cjk, key_words

MESSAGES = 1400
GAP = 4  # messages between two facts, so that none is found as the neighbour of another


async def run() -> AsyncIterator[Figure]:
    lines = Path(__file__).with_suffix(".txt").read_text("utf-8").splitlines()
    rows = [[part.strip() for part in line.split("|")] for line in lines if not line.startswith("#")]
    english, chinese = ([row for row in rows if has_cjk(row[0]) == wanted] for wanted in (False, True))
    assert not [row for row in english if key_words(row[0]) & key_words(row[2])]
    sets = load("LoCoMo", "KdConv")
    with rig() as bench:
        for mode, settings, target in modes(0.95, 0.85):
            if settings:
                trials = [("English, no shared word", english, "LoCoMo", 2)]
            else:
                trials = [("English, a shared word", english, "LoCoMo", 1), ("Chinese", chinese, "KdConv", 1)]
            for name, facts, filler, column in trials:
                carried, recalled = await _ask(bench, facts, messages(sets[filler]), column, settings)
                found = carried + recalled
                value = f"{found} of {len(facts)}: {carried} among the user's earlier words, {recalled} recalled"
                yield Figure(f"{mode}: {name}", value, f"≥ {target:.0%}", found / len(facts) >= target)


def messages(conversations: list[Conversation]) -> list[str]:
    turns = (turn for each in conversations for turn in each.turns if turn.replies)
    return [text for turn in turns for text in (turn.said, turn.replies[-1].text)]


async def _ask(bench: Rig, facts: list[list[str]], filler: list[str], column: int, settings: dict) -> tuple[int, int]:
    """How many facts were in their question's request anyway, and how many recall brought."""
    texts = filler[:MESSAGES]
    for number, row in enumerate(facts):
        at = GAP + number * (GAP + 2)
        texts[at:at] = [row[0], "Noted."]
    async with bench.user() as driver:
        await open_history(driver, alternating(texts), hidden=False, window=8192, **settings)
        carried = recalled = 0
        for row in facts:
            await driver.send(row[column])
            before, _, after = driver.last.text.partition("[ctxchat: recalled")
            if row[0] in before:
                carried += 1
            elif row[0] in after:
                recalled += 1
        assert driver.compactions
        return carried, recalled
