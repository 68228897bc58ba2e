"""Runs a program for a bounded time, with bounded output, and leaves none of its children behind."""

import asyncio
import errno
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from ctxchat.tools.shell.terminal import Terminal
from ctxchat.tools.shell.windows import end_with_this_program

KEPT_BYTES = 50_000  # of each end of a stream
_LATEST = 2000  # characters at the end of the output, which the screen shows while a command runs
_REST = 9  # A sparing reader rests so many times as long as it has worked.
_LONGEST_REST = 0.3  # seconds, so that `finish` does not miss the last output
_TO_END = 5  # seconds that a process is given to end

Lifetime = Literal[
    "command",  # all ends when the command does
    "stdin",  # or sooner, when its input is closed
    "all",  # the command's children may go on after it
]


@dataclass(frozen=True, slots=True)
class Finished:
    status: int | None  # None when its time ran out
    output: str
    errors: str
    left_children: bool = False  # which were then ended


def guarded(
    command: Sequence[str], folder: Path, environment: dict[str, str], *, lifetime: Lifetime, report: int | None = None
) -> list[str]:
    """Return the command line that runs a program under the guard, or raise OSError if there is no such program."""
    if sys.platform == "win32":
        return list(command)
    program = str(folder / command[0]) if "/" in command[0] else command[0]
    if not shutil.which(program, path=environment.get("PATH", os.defpath)):
        number = errno.EACCES if "/" in program and Path(program).exists() else errno.ENOENT
        raise OSError(number, os.strerror(number), command[0])
    guard = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
    return [*guard, str(os.getpid()), lifetime, "-" if report is None else str(report), *command]


async def run_process(
    command: str | Sequence[str],
    *,
    folder: Path,
    environment: dict[str, str],
    given: bytes,
    seconds: float,
    merged: bool = False,
    output: "Ends | None" = None,
) -> Finished:
    """Run a command with the `given` input for up to so many seconds, or raise OSError if it cannot start.

    A string goes to the shell. With `merged`, errors are part of the output.
    """
    reading, writing = os.pipe()
    reported = os.fdopen(reading, "rb", buffering=0)
    try:
        process = start_process(command, folder, environment, given, merged=merged, report=writing)
    except BaseException:
        reported.close()
        raise
    finally:
        os.close(writing)
    output = output or Ends()
    errors = Ends()
    report = Ends()
    output.drain(process.stdout)
    errors.drain(process.stderr)
    report.drain(reported)
    status = None
    try:
        with suppress(TimeoutError):
            status = await asyncio.wait_for(asyncio.to_thread(process.wait), seconds)
    finally:
        ask_to_end(process)
        await asyncio.to_thread(finish, process, output, errors, report)
    return Finished(status, output.text, errors.text, left_children=report.has_news)


def start_process(
    command: str | Sequence[str],
    folder: Path,
    environment: dict[str, str],
    given: bytes,
    *,
    merged: bool,
    lifetime: Lifetime = "command",
    report: int | None = None,
) -> "subprocess.Popen[bytes]":
    """`report` is a pipe, to which the guard writes if the command leaves children behind."""
    import tempfile

    flags = 0
    passed: list[int] = []
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        if isinstance(command, str):
            command = ["/bin/sh", "-c", command]
        command = guarded(command, folder, environment, lifetime=lifetime, report=report)
        if report is not None:
            passed.append(report)
    # A file and not a pipe, which would block us if the program did not read it.
    with tempfile.TemporaryFile() if given else Path(os.devnull).open("r+b") as stdin:
        stdin.write(given)
        stdin.seek(0)
        process = subprocess.Popen(
            command,
            bufsize=0,
            shell=isinstance(command, str),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merged else subprocess.PIPE,
            cwd=folder,
            env=environment,
            start_new_session=True,
            creationflags=flags,
            pass_fds=passed,
        )
    if sys.platform == "win32":
        end_with_this_program(process.pid)
    return process


def ask_to_end(process: "subprocess.Popen[bytes]") -> None:
    """Begin to end a process and all that it started, without waiting."""
    if sys.platform == "win32":
        threading.Thread(target=_kill_tree, args=(process,)).start()
    else:
        process.terminate()


def _kill_tree(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        with suppress(OSError, subprocess.TimeoutExpired):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True, timeout=_TO_END)
        process.kill()


def finish(process: "subprocess.Popen[bytes]", *streams: "Ends") -> None:
    """Wait for a process that is ending, and for the last of its output."""
    with suppress(subprocess.TimeoutExpired):
        process.wait(_TO_END)
    for stream in streams:
        stream.reader.join(1)  # a process that could not be ended may hold the pipe open


class Ends:
    """Drains a stream, and keeps its start and its end. With a terminal, it keeps them of what that shows."""

    def __init__(self, terminal: Terminal | None = None, *, sparing: bool = False) -> None:
        """A `sparing` reader holds back a program that floods it, which would else slow the screen for hours."""
        self.has_news = False  # output has come since the last `take`
        self.last_arrival = 0.0
        self._terminal = terminal
        self._sparing = sparing
        self._end_of_taken = ""
        self._lock = threading.RLock()
        self._start = b""
        self._end = b""
        self._size = 0

    def latest(self) -> str:
        """Return the end of the output, whether it has been taken or not."""
        return (self._end_of_taken + self.text)[-_LATEST:]

    def take(self) -> str:
        """Return the text, and begin anew."""
        with self._lock:
            text = self.text
            self._end_of_taken = self.latest()
            self._start = b""
            self._end = b""
            self._size = 0
            self.has_news = False
            if self._terminal:
                self._terminal.clear()
        return text

    def drain(self, stream: IO[bytes] | None) -> None:
        self.reader = threading.Thread(target=self._drain, args=(stream,), daemon=True)
        self.reader.start()

    def _drain(self, stream: IO[bytes] | None) -> None:
        if stream is None:
            return
        with stream:
            while data := stream.read(65_536):
                began = time.thread_time()
                self._keep(data)
                if self._sparing:
                    time.sleep(min((time.thread_time() - began) * _REST, _LONGEST_REST))
            self._keep(b"")

    def _keep(self, data: bytes) -> None:
        with self._lock:
            if data:
                self.has_news = True
                self.last_arrival = time.monotonic()
            if self._terminal:
                data = self._terminal.feed(data).encode()
            self._start, self._end = self._ends_with(data)
            self._size += len(data)

    def _ends_with(self, more: bytes) -> tuple[bytes, bytes]:
        room = KEPT_BYTES - len(self._start)
        return self._start + more[:room], (self._end + more[room:])[-KEPT_BYTES:]

    @property
    def text(self) -> str:
        with self._lock:
            showing = self._terminal.showing.encode() if self._terminal else b""
            start, end = self._ends_with(showing)
            lost = self._size + len(showing) - len(start) - len(end)
        gap = f"\n[{lost:,} bytes of output are left out here.]\n" if lost > 0 else ""
        return (start + gap.encode() + end).decode("utf-8", "replace")
