"""The first turn on an imported chat of 100 MB, as a program of its own."""

import json
import random
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.conversations import load
from benchmarks.figure import Figure
from benchmarks.measured import measured
from benchmarks.recall_facts import messages
from tests.conftest import isolate
from tests.harness import summarise
from tests.server import StrictServer

SIZE, SECONDS, MEGABYTES = 100_000_000, 15, 400


async def run() -> AsyncIterator[Figure]:
    isolate()
    rng, texts = random.Random(1), messages(load("LoCoMo")["LoCoMo"])
    with tempfile.TemporaryDirectory(prefix="ctxchat-bench-") as folder, StrictServer(window=128_000) as server:
        count = 0
        with (path := Path(folder, "chat.json")).open("w", encoding="utf-8") as file:
            while file.tell() < SIZE:
                role, sentences = (("user", 3), ("assistant", 14))[count % 2]
                message = {"role": role, "content": " ".join(rng.choices(texts, k=sentences))}
                file.write(("," if count else "[") + json.dumps(message, ensure_ascii=False))
                count += 1
            file.write("]")
        measured(Path(folder), "import", str(path))
        server.respond = summarise
        model = "-m", "openai/mock", "--api-base", server.url, "--window=128000"
        _, seconds, _, peak = measured(Path(folder), "run", "-c", *model, "Who is Melanie?")
    yield Figure(f"first turn on {count:,} messages", f"{seconds:.1f} s", f"< {SECONDS} s", seconds < SECONDS)
    yield Figure("  peak memory", f"{peak:.0f} MB", f"< {MEGABYTES} MB", peak < MEGABYTES)
