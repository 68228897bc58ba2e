"""What the line above the input says that the engine is doing."""

import re
import time

from ctxchat.core.event import Activity, Calling, Event, Progress, Requested, Running, TurnEnded, Waiting
from ctxchat.core.gauge import Gauge
from ctxchat.core.labels import call_label
from ctxchat.core.model import Delta
from ctxchat.core.text import clock, one_line, short_count

_PATH = re.compile(r'"path"\s*:\s*"((?:[^"\\]|\\.){1,200})"\s*,\s*"(?:content|old|new)"')
_KEPT = 400  # characters of the arguments so far


class Status:
    def __init__(self) -> None:
        self._activity, self._phase, self._progress = Activity(""), "", ""
        self._arguments = self._file = ""
        self._began: float | None = None  # the running turn
        self._tokens = 0

    def hear(self, event: Event) -> None:
        match event:
            case Requested("chat" | "aside"):
                self._phase, self._arguments, self._file = "Waiting for the model", "", ""
            case Delta(arguments=arguments) if arguments:
                self._file = [self._file, *_PATH.findall(self._arguments + arguments)][-1]
                self._arguments = (self._arguments + arguments)[-_KEPT:]
                self._phase = f"Writing {one_line(self._file, 80) or 'a tool call'}"
            case Delta():
                self._phase = "Thinking" if event.reasoning else "Writing"
            case Calling(call) | Running(call):
                self._phase = f"Running {call_label(call)}"
            case Waiting():
                self._phase = "Waiting for your answer"
            case Activity():
                self._activity = event
            case Progress(text):
                self._progress = text
            case TurnEnded():
                self._phase = ""

    def follow(self, gauge: Gauge | None) -> None:
        running = gauge is not None and gauge.turn_seconds > 0
        self._began = time.monotonic() - gauge.turn_seconds if gauge and running else None
        self._tokens = gauge.turn_tokens if gauge else 0

    def words(self, busy: bool) -> tuple[str, str]:
        """A text that may be cut short, and an end that stays whole."""
        if not busy:
            self._phase = ""
        text = self._activity.text or ((self._phase or "Working") if busy else self._progress)
        end = self._activity.ending
        text = text.removesuffix(end)
        if self._began is not None and not end:
            end = f" · {clock(time.monotonic() - self._began)}" + f" · {short_count(self._tokens)} tokens" * bool(
                self._tokens
            )
        return text, end
