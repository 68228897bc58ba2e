"""The MCP servers that a test can start, and ways to watch the processes that it has started."""

import asyncio
import subprocess
from pathlib import Path

SDK, PLAIN = (str(Path(__file__).with_name(f"{name}_server.py")) for name in ("sdk", "plain"))


def alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


async def pid_in(path):
    await until(lambda: path.exists() and path.read_text().strip())
    return int(path.read_text())
