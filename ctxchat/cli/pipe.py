"""Copes with a reader that closes the pipe early."""

import os
import sys


def silence_stdout() -> None:
    """Otherwise every later write fails too, down to the interpreter's last flush."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, sys.stdout.fileno())
    os.close(nowhere)
