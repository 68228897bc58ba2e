"""Draws the model's task list."""

from collections.abc import Sequence

from ctxchat.core.tasks import Task
from ctxchat.core.text import one_line
from ctxchat.tui.draw.line import Line, Span, clip


def task_lines(tasks: Sequence[Task], width: int, most: int) -> list[Line]:
    """Where not all fit, those around the next open one."""
    next_open = next((at for at, task in enumerate(tasks) if not task.done), len(tasks))
    start = max(min(next_open - 1, len(tasks) - most), 0)
    return [
        Line(
            clip(
                [
                    Span("✓ ", "success") if task.done else Span("□ ", "primary"),
                    Span(one_line(task.text, width), "muted" if task.done else "bold" if at == next_open else ""),
                ],
                width,
            )
        )
        for at, task in enumerate(tasks[start : start + most], start)
    ]


def task_count(tasks: Sequence[Task]) -> str:
    return f"{sum(task.done for task in tasks)}/{len(tasks)}"
