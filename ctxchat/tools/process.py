"""Runs a program for a bounded time, with bounded output, and leaves none of its children behind."""

import asyncio
import os
import re
import signal
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_MODEL_KEY = re.compile(
    r"_API_(?:KEY|TOKEN)$|_AUTH_TOKEN$|^AZURE_AD_TOKEN$|^AWS_(?:SECRET_|SESSION_|BEARER_)|^HF_TOKEN$"
)


@dataclass(frozen=True, slots=True)
class Finished:
    status: int | None  # None when its time ran out
    output: str
    errors: str


def without_keys(named: Collection[str]) -> dict[str, str]:
    """The environment, less the keys for models. `named` are the variables that the settings read keys from."""
    return {name: value for name, value in os.environ.items() if name not in named and not _MODEL_KEY.search(name)}


async def run_process(
    command: str | Sequence[str], *, folder: Path, environment: dict[str, str], given: bytes, seconds: float
) -> Finished:
    """A string goes to the shell. Raises OSError when the program cannot start."""
    import tempfile

    # Files and not pipes: a child left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        stdin.write(given)
        stdin.seek(0)
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=folder,
            env=environment,
            start_new_session=True,
        )
        status = None
        try:
            with suppress(TimeoutError):
                status = await asyncio.wait_for(asyncio.to_thread(process.wait), seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return Finished(status, *(file.read(100_000).decode("utf-8", "replace") for file in (stdout, stderr)))
