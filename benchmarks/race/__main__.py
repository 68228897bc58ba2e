"""Race ctxchat against its peers in a 120x40 pseudo-terminal, on a loopback mock of the OpenAI API.

    python -m benchmarks.race install [NAME...]
    python -m benchmarks.race [--runs 3] [--cap 60] [--only ready,first,again,once,stream,reopen] [--json] [NAME...]

ready       launch until a typed key is echoed by the program (not by the terminal driver)
first       launch until the first word of the reply to a message sent as soon as ready
again       the same for a second launch, with whatever the first one left running
once        a question without a screen, from launch to exit, straight after another
memory_mb   PSS of the process tree, detached processes too, once the first reply has settled
stream      Enter until the last word of a 20,000-word Markdown reply, one word a chunk, unpaced
stream_cpu  CPU seconds of the process tree over the same span
reopen      launch on 2,000 stored messages until the last one is drawn

Each contestant gets one untimed launch. Every timed launch but `again` starts from the HOME that it left,
with none of its processes running.
It needs Linux. RACE_CACHE holds the peers' environments; CTXCHAT_BIN names another ctxchat than this one.
"""

import argparse
import ctypes
import json
import math
import signal
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.race.contestant import Contestant, Figures, note
from benchmarks.race.install import executable, install
from benchmarks.race.mock import Mock
from benchmarks.race.peers import PEERS, Peer
from benchmarks.race.terminal import descendants, end

COLUMNS = {  # column: the measurement that fills it
    "ready": "ready",
    "first": "first",
    "again": "again",
    "once": "once",
    "memory_mb": "first",
    "stream": "stream",
    "stream_cpu": "stream",
    "reopen": "reopen",
}
FAILURES = (OSError, sqlite3.Error, subprocess.SubprocessError)


def race(peers: list[Peer], runs: int, cap: float, only: set[str]) -> dict[str, Figures]:
    """Median figures of each installed peer; a figure that any run failed to give is left out."""
    samples: dict[str, list[Figures]] = {}
    with Mock() as mock, tempfile.TemporaryDirectory(prefix="race-", ignore_cleanup_errors=True) as scratch:
        field: list[Contestant] = []
        for peer in peers:
            if exe := executable(peer):
                samples[peer.name] = []
                note(f"warming up {peer.name}")
                try:
                    contestant = Contestant(peer, exe, Path(scratch), mock)
                    contestant.warm_up()
                    field.append(contestant)
                except FAILURES as error:
                    note(f"  {peer.name} failed: {error}")
                finally:
                    end(list(descendants()))
        for run in range(runs):
            for contestant in field:
                name, got = contestant.peer.name, Figures()
                try:
                    if only - {"reopen", "once"}:
                        contestant.restore()
                        got |= contestant.chat(only, cap)
                    if "again" in only:
                        got |= contestant.again(cap)
                    if "once" in only and contestant.peer.once:
                        contestant.restore()
                        got |= contestant.once(cap)
                    if "reopen" in only and contestant.peer.store:
                        contestant.restore()
                        got |= contestant.reopen(cap)
                except FAILURES as error:
                    note(f"  {name} failed: {error}")
                finally:
                    end(list(descendants()))
                got = {column: value for column, value in got.items() if COLUMNS[column] in only}
                samples[name].append(got)
                note(f"run {run + 1}/{runs} {name}: " + " ".join(f"{key}={value:.2f}" for key, value in got.items()))
            field = field[1:] + field[:1]
        mock.shutdown()
    return {
        name: {c: statistics.median(row[c] for row in rows) for c in COLUMNS if rows and all(c in row for row in rows)}
        for name, rows in samples.items()
    }


def cell(peer: Peer, figures: Figures | None, column: str, cap: float) -> str:
    if figures is None:
        return "missing"
    if column not in figures:
        return "failed" if {"reopen": peer.store, "once": peer.once}.get(column, True) else "-"
    if figures[column] == math.inf:
        return f">{cap:g}"
    return f"{figures[column]:.{0 if column == 'memory_mb' else 2}f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(PEERS)} (default: all)")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cap", type=float, default=60, help="seconds allowed for each measurement")
    parser.add_argument("--only", default="ready,first,again,once,stream,reopen", help="memory_mb comes with first")
    parser.add_argument("--json", action="store_true", help="end with one line of JSON")
    args = parser.parse_intermixed_args()
    installing = args.names[:1] == ["install"]
    names, only = dict.fromkeys(args.names[installing:] or PEERS), set(args.only.split(","))
    if unknown := (names.keys() - PEERS.keys()) | (only - set(COLUMNS.values())):
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    if args.runs < 1 or args.cap <= 0:
        parser.error("--runs and --cap must be positive")
    peers = [PEERS[name] for name in names]
    if installing:
        return install(peers)

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # unwind, so that the contestant is ended too
    ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER: a process that detaches stays our descendant
    results = race(peers, args.runs, args.cap, only)
    columns = [column for column in COLUMNS if COLUMNS[column] in only]
    print(" " * 8 + "".join(f"{column:>12}" for column in columns))
    for peer in peers:
        print(f"{peer.name:8}" + "".join(f"{cell(peer, results.get(peer.name), c, args.cap):>12}" for c in columns))
    if args.json:
        report: dict[str, dict[str, float | None]] = {name: dict.fromkeys(COLUMNS) for name in names}
        for name, figures in results.items():
            report[name].update({c: args.cap if v == math.inf else round(v, 3) for c, v in figures.items()})
        print(json.dumps(report))
    return 0


if __name__ == "__main__":
    sys.exit(main())
