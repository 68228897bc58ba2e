"""What every part of the agent works with."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ctxchat.config.home import Home
from ctxchat.config.settings import Settings
from ctxchat.core.environment import without_keys
from ctxchat.core.error import ChatError
from ctxchat.core.event import Event, Review
from ctxchat.core.model import Call, Completion, Delta, ModelSpec
from ctxchat.core.text import one_line
from ctxchat.core.tool import Permission, Verdict
from ctxchat.store.catalog import Catalog


class Backend(Protocol):
    async def complete(self, call: Call, on_delta: Callable[[Delta], None] | None = None) -> Completion: ...
    async def embed(self, spec: ModelSpec | None, texts: list[str]) -> list[bytes]: ...
    async def load(self, model: str, on_fetch: Callable[[int, int], None]) -> None: ...


class StandIn:
    """The rest of a backend that makes up its completions, and has no model behind it."""

    async def embed(self, spec: ModelSpec | None, texts: list[str]) -> list[bytes]:
        raise ChatError("usage", "There is no model to embed with.")

    async def load(self, model: str, on_fetch: Callable[[int, int], None]) -> None:
        pass


class Asker(Protocol):
    """A front end's way to put a question to the user."""

    async def review(self, question: Review) -> str | None: ...
    async def permit(self, question: Permission) -> Verdict: ...


class Unattended:
    """Answers where nobody can be asked."""

    async def review(self, question: Review) -> str | None:
        return None

    async def permit(self, question: Permission) -> Verdict:
        return Verdict("no", "nobody is there to ask; the user can allow it with --yes")


@dataclass
class Services:
    home: Home
    settings: Settings
    catalog: Catalog
    backend: Backend
    asker: Asker = field(default_factory=Unattended)
    config_files: tuple[Path, ...] = ()  # named by --config
    yes: bool = False  # every tool is allowed without asking
    lasting: bool = True  # more input may come, so work in the background is not wasted
    listeners: list[Callable[[Event], None]] = field(default_factory=list)

    def emit(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def explained(self, error: Exception) -> ChatError:
        """A fault that nobody foresaw leaves its trace in the log."""
        if isinstance(error, ChatError):
            return error
        logging.getLogger(__name__).error("An unforeseen fault", exc_info=error)
        where = f"The details are in {self.home.logs / 'ctxchat.log'}."
        return ChatError("internal", f"A fault in ctxchat: {one_line(repr(error), 200)}. {where}")

    async def review_until_taken(self, question: Review, take: Callable[[str], object]) -> bool:
        """A text that `take` refuses goes back to the user with the reason, so that the work on it is not lost."""
        while (answer := await self.asker.review(question)) is not None:
            try:
                take(answer)
            except ChatError as error:
                if error.kind != "usage":
                    raise
                question = Review(question.title, answer, error.text, editing=True)
            else:
                return True
        return False

    def child_environment(self) -> dict[str, str]:
        return without_keys({spec.api_key_env for spec in self.settings.models.values() if spec.api_key_env})
