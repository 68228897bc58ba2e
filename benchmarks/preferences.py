"""PrefEval: preferences stated early in a long chat at 16,384 tokens. Is each there when its question comes?"""

import json
import random
from collections.abc import AsyncIterator

from benchmarks.conversations import data_file
from benchmarks.evidence import is_shown, runs
from benchmarks.figure import Figure
from benchmarks.rig import rig

CHATS, EARLY, WINDOW, TARGET = 5, 40, 16_384, 0.9


async def run() -> AsyncIterator[Figure]:
    topics, found, landings = json.loads(data_file("prefeval/half.json").read_text("utf-8"))["topics"], [], []
    with rig() as bench:
        for seed in range(CHATS):
            rng, turns = random.Random(seed), real_turns()
            chosen = [rng.choice(each) for each in topics.values()]
            for place, each in zip(sorted(rng.sample(range(EARLY), len(chosen))), chosen, strict=True):
                turns.insert(place, (each["preference"], "Noted."))
            async with bench.user() as driver:
                driver.server.keep = 1
                await driver.open(window=WINDOW, context__background="false")
                for said, reply in turns:
                    driver.server.script(reply)
                    await driver.send(said)
                for each in chosen:
                    await driver.send(each["question"])
                    found.append(is_shown(each["preference"], runs(driver.last.text)))
                landings += [cut.after / driver.client.gauge().budget for cut in driver.compactions]
    share = sum(found) / len(found)
    yield Figure("preferences in their question's request", f"{sum(found)} of {len(found)}", "≥ 90%", share >= TARGET)
    yield Figure("fullest request after a compaction", f"{max(landings):.0%} of the budget, over {len(landings)}")


def real_turns() -> list[tuple[str, str]]:
    """PrefEval's filler, which is real chat. A message that begins with a slash is still a message."""
    texts = [each["content"] for each in json.loads(data_file("prefeval/half.json").read_text("utf-8"))["filler"]]
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return [("/" * said.lstrip().startswith("/") + said.lstrip(), reply) for said, reply in pairs if said.strip()]
