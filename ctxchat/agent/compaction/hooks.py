"""Runs the user's commands before and after a compaction. Whatever one does, the chat goes on."""

import json
from typing import Literal

from ctxchat.agent.model.window import ContextWindow
from ctxchat.agent.runtime import Runtime
from ctxchat.context.cuts.compact import Split
from ctxchat.core.entry import full_text, handle
from ctxchat.core.event import Notice
from ctxchat.core.text import one_line, storable
from ctxchat.tools.shell.process import run_process


async def run_hook(
    runtime: Runtime,
    window: ContextWindow,
    name: Literal["before_compact", "after_compact"],
    split: Split,
    **event: object,
) -> str:
    """What the hook printed, or nothing if it failed or is not set."""
    record = window.session.record
    hooks = runtime.settings.hooks
    if not (command := getattr(hooks, name)):
        return ""
    messages = [
        {"handle": handle(message.id), "kind": type(message).__name__.lower(), "text": full_text(message)}
        for unit in split.leaving
        for message in unit.messages
    ]
    event |= {"event": name, "session": record.id, "workspace": record.workspace}
    event |= {"tokens_before": window.tokens, "messages": messages}
    try:
        finished = await run_process(
            command,
            folder=runtime.home.for_programs,
            environment=runtime.child_environment(),
            given=json.dumps(event).encode(),
            seconds=hooks.timeout,
        )
    except OSError as error:
        fault = f"could not start ({error.strerror})"
    else:
        if finished.status == 0:
            return storable(finished.output).strip()
        fault = f"was stopped after {hooks.timeout:g} s (hooks.timeout)"
        if finished.status is not None:
            fault = f"failed with status {finished.status}: {one_line(finished.errors, 200) or 'no message'}"
    runtime.emit(Notice(f"The {name} hook {fault}. The compaction goes on."))
    return ""
