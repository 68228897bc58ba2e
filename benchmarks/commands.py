"""The quick subcommands, against a bare start of Python."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.terminal import PROGRAM, environment
from ctxchat.core.entry import User
from ctxchat.core.model import Choice
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database
from ctxchat.store.log import Log

RUNS = 21
SESSIONS = 5000


async def run() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="ctxchat-bench-") as name:
        home = Path(name)
        with closing(Database(home)) as database, database.transaction():
            catalog = Catalog(database)
            for number in range(SESSIONS):
                title = f"A conversation about subject number {number}"
                when, record = 1.7e9 + number * 5000, Record(catalog.new_id(), name, Choice("openai/mock"), title)
                Log(database, catalog.add(record, updated=when).key).append([User(id=1, time=when, text=title)])
        listing = subprocess.check_output([PROGRAM, "sessions"], env=environment(home), text=True)
        assert listing.count("A conversation about") == SESSIONS
        commands = [[sys.executable, "-c", "import sqlite3, argparse"], [PROGRAM, "--help"], [PROGRAM, "sessions"]]
        rounds = [[_seconds(command, home) for command in commands] for _ in range(RUNS)]
    bare, *others = map(statistics.median, zip(*rounds, strict=True))
    for label, took, most in zip(("--help", f"sessions, with {SESSIONS:,}"), others, (2, 4), strict=True):
        value = f"{took / bare:.1f}× ({took * 1000:.0f} against {bare * 1000:.0f} ms)"
        yield Figure(f"ctxchat {label}", value, f"≤ {most}×", took <= most * bare)


def _seconds(command: list[str], home: Path) -> float:
    began = time.perf_counter()
    subprocess.run(command, env=environment(home), check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - began
