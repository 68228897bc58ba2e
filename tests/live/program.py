"""Runs ctxchat as a process, and picks from its events."""

import subprocess
import sys


def ctxchat(*words, statuses=(0,)):
    command = [sys.executable, "-m", "ctxchat", *map(str, words)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode in statuses, done.stdout + done.stderr
    return done.stdout


def of(events, kind):
    return [event for event in events if event["type"] == kind]
