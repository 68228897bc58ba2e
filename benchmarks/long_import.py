"""The first turn on an imported chat of 100 MB, as a program of its own."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path

from benchmarks.conversations import load
from benchmarks.figure import Figure
from benchmarks.recall_facts import messages
from tests.conftest import isolate
from tests.harness import summarise
from tests.server import StrictServer

SIZE, SECONDS, MEGABYTES = 100_000_000, 15, 400
# The child reports its own peak, which leaves out the worker's.
PROGRAM = (
    "import resource, sys; from ctxchat.cli.main import main; status = main(sys.argv[1:]); "
    "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024); sys.exit(status)"
)


async def run() -> AsyncIterator[Figure]:
    isolate()
    rng, texts = random.Random(1), messages(load("LoCoMo")["LoCoMo"])
    with tempfile.TemporaryDirectory(prefix="ctxchat-bench-") as folder, StrictServer(window=128_000) as server:

        def ctxchat(*arguments: str) -> int:
            command, environment = [sys.executable, "-c", PROGRAM, *arguments], os.environ | {"CTXCHAT_HOME": folder}
            return int(subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL).split()[-1])

        count = 0
        with (path := Path(folder, "chat.json")).open("w", encoding="utf-8") as file:
            while file.tell() < SIZE:
                role, sentences = (("user", 3), ("assistant", 14))[count % 2]
                message = {"role": role, "content": " ".join(rng.choices(texts, k=sentences))}
                file.write(("," if count else "[") + json.dumps(message, ensure_ascii=False))
                count += 1
            file.write("]")
        ctxchat("import", str(path))
        server.respond, start = summarise, time.perf_counter()
        peak = ctxchat("run", "-c", "-m", "openai/mock", "--api-base", server.url, "--window=128000", "Who is Melanie?")
        seconds = time.perf_counter() - start
    yield Figure(f"first turn on {count:,} messages", f"{seconds:.1f} s", f"< {SECONDS} s", seconds < SECONDS)
    yield Figure("  peak memory", f"{peak} MB", f"< {MEGABYTES} MB", peak < MEGABYTES)
