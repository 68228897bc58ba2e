"""Reads the model's notes as a task list."""

import re
from typing import NamedTuple

_TASK = re.compile(r"^[ \t]*(?:[-*+]|\d+[.)])?[ \t]*\[(.?)\][ \t]+(.+)$", re.MULTILINE)


class Task(NamedTuple):
    done: bool
    text: str


def tasks_in(notes: str) -> list[Task]:
    return [Task(mark in ("x", "X", "✓", "✔"), text.strip()) for mark, text in _TASK.findall(notes)]
