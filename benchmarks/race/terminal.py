"""A contestant in a pseudo-terminal of 120 by 40, and the processes that it starts."""

import fcntl
import os
import re
import select
import signal
import subprocess
import termios
import time
from contextlib import suppress
from pathlib import Path

from benchmarks.race.peers import Site

ESCAPE = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]+[0-~]|[0-OQ-Z`-~])")
UNFINISHED = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*|[\]P_][^\x07\x1b]*\x1b?|[ -/]*)\Z")
ANSWERS = {
    b"\x1b[6n": "\x1b[1;1R",
    b"\x1b[5n": "\x1b[0n",
    b"\x1b[c": "\x1b[?62;22c",
    b"\x1b[?2026$p": "\x1b[?2026;2$y",
    b"\x1b]10;?": "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b]11;?": "\x1b]11;rgb:0000/0000/0000\x1b\\",
}
QUERY = re.compile(b"|".join(map(re.escape, ANSWERS)))


def descendants() -> dict[int, list[str]]:
    """All that the race started, each with its stat fields from the state onwards. One contestant runs at a time."""
    stats = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            stats[int(path.name)] = (path / "stat").read_text().rpartition(")")[2].split()
    pids = [os.getpid()]
    for parent in pids:
        pids += [pid for pid, stat in stats.items() if int(stat[1]) == parent]
    return {pid: stats[pid] for pid in pids[1:]}


def end(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    for pid in pids:  # parents first, so that each child is ours by its turn
        with suppress(ChildProcessError):
            os.waitpid(pid, 0)


class Terminal:
    """A program in a pty. Its output is scanned, not emulated: an emulator would be the bottleneck."""

    def __init__(self, site: Site, args: list[str]) -> None:
        self.fd, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 120))
        self.text = bytearray()  # everything drawn, without escape sequences
        self.held = b""
        self.start = time.monotonic()
        self.process = subprocess.Popen(
            [site.exe, *args],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=site.cwd,
            env=site.env,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def send(self, keys: str) -> None:
        os.write(self.fd, keys.encode())

    def tail(self) -> str:
        return " ".join(self.text[-8000:].decode(errors="replace").split())[-600:]

    def read(self) -> None:
        if not select.select([self.fd], [], [], 0.005)[0]:
            return
        try:
            data = self.held + os.read(self.fd, 1 << 16)
        except OSError:
            raise ChildProcessError(f"it exited: {self.tail()}") from None
        cut = match.start() if (match := UNFINISHED.search(data)) else len(data)
        data, self.held = data[:cut], data[cut:]
        for query in QUERY.findall(data):
            self.send(ANSWERS[query])
        self.text += ESCAPE.sub(b"", data)

    def wait(self, marker: str, deadline: float, typing: bool = False) -> float:
        """The time at which `marker` was drawn. With `typing`, type it until then: early keys can be lost."""
        needle, scanned, typed = marker.encode(), 0, 0.0
        while self.text.find(needle, scanned) < 0:
            scanned, now = max(0, len(self.text) - len(needle)), time.monotonic()
            if now > deadline:
                raise TimeoutError
            if typing and now - typed > 0.05 and not termios.tcgetattr(self.fd)[3] & termios.ECHO:
                self.send(marker)
                typed = now
            self.read()
        return time.monotonic()

    def idle(self, limit: float) -> bool:
        """Wait up to `limit` seconds for half a second of near idleness."""
        deadline = time.monotonic() + limit
        while (now := time.monotonic()) < deadline:
            before = self.cpu()
            while time.monotonic() < now + 0.5:
                self.read()
            if self.cpu() - before < 0.06:
                return True
        return False

    def cpu(self) -> float:
        return sum(int(ticks) for stat in descendants().values() for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")

    def memory_mb(self) -> float:
        total = 0
        for pid in descendants():
            with suppress(OSError):
                rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
                total += sum(map(int, re.findall(r"^Pss: +(\d+)", rollup, re.MULTILINE)))
        return total / 1024

    def close(self) -> None:
        """End the terminal's session, as closing its window would. A detached process stays."""
        end([pid for pid, stat in descendants().items() if int(stat[3]) == self.process.pid])
        self.process.wait()
        os.close(self.fd)
