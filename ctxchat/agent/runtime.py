"""Holds what lasts as long as the program: its settings, its store, and the ways to the model and to the user."""

import logging
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

from ctxchat.agent.schema import AnswerSchema
from ctxchat.agent.traffic import Traffic
from ctxchat.config.home import Home
from ctxchat.config.settings import Settings
from ctxchat.core.environment import without_keys
from ctxchat.core.error import ChatError
from ctxchat.core.event import BetweenSteps, Confirm, Event, Notice, Review
from ctxchat.core.mode import Mode
from ctxchat.core.text import one_line
from ctxchat.core.tool import Permission, Verdict
from ctxchat.providers.transport import Transport
from ctxchat.store.catalog import Catalog

Value = TypeVar("Value")

Explainer = Callable[[Exception], ChatError]
"""Turns any fault into a message for the user."""


class Asker(Protocol):
    """A front end puts questions to the user through this."""

    async def review(self, question: Review) -> str | None: ...
    async def permit(self, question: Permission) -> Verdict: ...

    async def confirm(self, question: Confirm) -> bool: ...


class Unattended:
    """This asker gives the answers where nobody can be asked."""

    async def review(self, question: Review) -> str | None:
        return question.text if question.good_unasked else None

    async def permit(self, question: Permission) -> Verdict:
        way = f"the rule {' and '.join(question.rules)} in tools.allow" if question.beyond_yes else "--yes"
        return Verdict("no", f"nobody is there to ask; the user can allow it with {way}")

    async def confirm(self, question: Confirm) -> bool:
        return question.unasked


@dataclass
class FrontEnd:
    """The agent reaches the user through this: events go to the listeners, and questions to the asker."""

    asker: Asker = field(default_factory=Unattended)
    listeners: list[Callable[[Event], None]] = field(default_factory=list)
    on_screen: bool = False
    lasting: bool = True  # more input may come, so work in the background is not wasted
    told: set[str] = field(default_factory=set)  # since the model was connected

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    async def take_waiting(self) -> bool:
        """Let the messages that were sent during a turn join it, and return whether any did."""
        pause = BetweenSteps(joining=[])
        self.emit(pause)
        joined = [await work for work in pause.joining]
        return any(joined)

    def tell_once(self, text: str, topic: str = "") -> None:
        """Show a notice, unless one on the same topic has been shown. Without a topic, the text is its own."""
        topic = topic or text
        if topic not in self.told:
            self.told.add(topic)
            self.emit(Notice(text))

    async def review_until_taken(self, question: Review, take: Callable[[str], Value]) -> Value | None:
        """A text that `take` refuses goes back to the user with the reason, so that the work on it is not lost."""
        while (answer := await self.asker.review(question)) is not None:
            try:
                return take(answer)
            except ChatError as error:
                if error.kind != "usage":
                    raise
                question = Review(question.title, answer, error.text, editing=True)
        return None


@dataclass(frozen=True)
class Runtime:
    """Only the places that wire parts together take a runtime. A change of settings makes a new one."""

    home: Home
    settings: Settings
    catalog: Catalog
    transport: Transport
    front: FrontEnd = field(default_factory=FrontEnd)
    config_files: tuple[Path, ...] = ()  # named by --config
    mode: Mode = "ask"  # that the launch asks for
    launched_in: str = ""  # the folder that --workspace names, else the current one
    user_folder: Path | None = None  # the home folder. Without one, as in a replay, no surroundings are read
    trusted: Path | None = None  # the workspace that --trust stands for
    traffic: defaultdict[str | None, Traffic] = field(default_factory=lambda: defaultdict(Traffic))  # by api_base
    recorded_time: Callable[[], float] | None = None  # of a replay
    schema: AnswerSchema | None = None  # named by --schema
    mode_by_flag: bool = False  # the command line names the mode, and not only the settings

    def clock(self) -> float:
        """Return the time by which a prompt cache expires. In a replay that is the recorded time."""
        return self.recorded_time() if self.recorded_time else time.time()

    def emit(self, event: Event) -> None:
        self.front.emit(event)

    def explained(self, error: Exception) -> ChatError:
        """Turn any fault into a message for the user. One that nobody foresaw leaves its trace in the log."""
        if isinstance(error, ChatError):
            return error
        logging.getLogger(__name__).error("An unforeseen fault", exc_info=error)
        log = self.home.log("ctxchat.log")
        where = f"The details are in {log}." if log else "Without --no-save, the details are logged."
        return ChatError("internal", f"A fault in ctxchat: {one_line(repr(error), 200)}. {where}")

    def child_environment(self) -> dict[str, str]:
        return without_keys(self.settings.key_variables)
