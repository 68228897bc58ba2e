"""Runs the user's commands before and after a compaction. Whatever one does, the chat goes on."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ctxchat.agent.model.window import ContextWindow
from ctxchat.config.settings import HookSettings
from ctxchat.context.cuts import stubs
from ctxchat.context.cuts.split import Split
from ctxchat.core.copies import Summary
from ctxchat.core.entry import full_text
from ctxchat.core.event import Event, Notice
from ctxchat.core.handles import handle
from ctxchat.core.message import Json
from ctxchat.core.text import one_line, storable
from ctxchat.tools.shell.process import run_process

_SHORTEST_ADDITION = 20  # tokens that a hook may add even in a tiny window


class Occasion(Struct, frozen=True):
    """An occasion is what the hooks are told of a compaction."""

    split: Split
    strategy: str
    focus: str = ""
    automatic: bool = True


@dataclass(frozen=True)
class Hooks:
    settings: HookSettings
    folder: Path  # in which they run
    environment: Callable[[], dict[str, str]]
    window: ContextWindow
    emit: Callable[[Event], None]

    @property
    def are_set(self) -> bool:
        return bool(self.settings.before_compact or self.settings.after_compact)

    async def before(self, occasion: Occasion) -> None:
        await self._run("before_compact", occasion, {})

    async def after(self, occasion: Occasion, summary: Summary) -> Summary:
        """Return the summary with what the hook printed."""
        printed = await self._run("after_compact", occasion, {"summary": summary.text})
        if printed in summary.text:
            return summary
        room = max(self.window.budget.summary // 2, _SHORTEST_ADDITION)
        fitting = stubs.head(printed, room, self.window.meter.text)
        if fitting != printed:
            self.emit(Notice("The after_compact hook printed too much. Only its start is used."))
        return replace(summary, added=fitting)

    async def _run(self, name: str, occasion: Occasion, more: Json) -> str:
        """Return what the hook printed, or nothing if it failed or is not set."""
        command = getattr(self.settings, name)
        if not command:
            return ""
        try:
            finished = await run_process(
                command,
                folder=self.folder,
                environment=self.environment(),
                given=json.dumps({"event": name} | self._described(occasion) | more).encode(),
                seconds=self.settings.timeout,
            )
        except OSError as error:
            fault = f"could not start ({error.strerror})"
        else:
            if finished.status == 0:
                return storable(finished.output).strip()
            if finished.status is None:
                fault = f"was stopped after {self.settings.timeout:g} s (hooks.timeout)"
            else:
                fault = f"failed with status {finished.status}: {one_line(finished.errors, 200) or 'no message'}"
        self.emit(Notice(f"The {name} hook {fault}. ctxchat goes on without it."))
        return ""

    def _described(self, occasion: Occasion) -> Json:
        record = self.window.session.record
        return {
            "session": record.id,
            "workspace": record.workspace,
            "strategy": occasion.strategy,
            "focus": occasion.focus,
            "automatic": occasion.automatic,
            "tokens_before": self.window.tokens,
            "messages": [
                {"handle": handle(message.id), "kind": type(message).__name__.lower(), "text": full_text(message)}
                for message in occasion.split.messages
            ],
        }
