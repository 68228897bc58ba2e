"""`python -m benchmarks.measured ARGUMENT...` is ctxchat, and then prints its peak memory. Linux only."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.figure import Skipped


class Measured(NamedTuple):
    output: str
    seconds: float
    cpu: float  # seconds
    peak: float  # MB. This and `cpu` leave out the worker


def measured(home: Path, *arguments: str) -> Measured:
    if sys.platform != "linux":
        raise Skipped("it needs Linux")
    command, environment = [sys.executable, "-m", __name__, *arguments], os.environ | {"CTXCHAT_HOME": str(home)}
    start = time.perf_counter()
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    output, cpu, peak = done.stdout.rsplit(maxsplit=2)
    return Measured(output, time.perf_counter() - start, float(cpu), float(peak))


if __name__ == "__main__":
    from ctxchat.cli.main import main

    status = main(sys.argv[1:])
    # Not getrusage, whose peak starts from that of the process that started this one.
    kilobytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    print("", time.process_time(), int(kilobytes) / 1024)
    sys.exit(status)
