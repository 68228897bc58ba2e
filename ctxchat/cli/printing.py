"""Prints events: replies to stdout and all else to stderr, or everything as JSON lines."""

import json
import sys

from ctxchat.agent.chat import Chat
from ctxchat.core.describe import cut_line
from ctxchat.core.entry import Assistant, Compaction, Cut, Entry, Result, Shrink, Spend, handle
from ctxchat.core.error import ChatError
from ctxchat.core.event import (
    Activity,
    Copy,
    Event,
    Failed,
    Logged,
    Notice,
    Ready,
    Recalled,
    Requested,
    Show,
    TurnEnded,
    Warned,
)
from ctxchat.core.message import Json
from ctxchat.core.model import Delta
from ctxchat.core.text import one_line, plural, printable


class TextPrinter:
    def __init__(self) -> None:
        # A pipe gets each reply once it is whole, since text that a retry replaces cannot be taken back.
        self._live = sys.stdout.isatty()
        self._begun = False
        self._activity = ""

    def __call__(self, event: Event) -> None:
        match event:
            case Delta(text=text) if self._live and text:
                print(printable(text), end="", flush=True)
                self._begun = True
            case Requested(purpose="chat") if self._begun:
                self._end_line()  # a second attempt, which begins the reply again
            case Logged(Assistant() as reply):
                if not self._live and reply.text.strip():
                    print(printable(reply.text), flush=True)
                for call in reply.calls:
                    self._say(f"▸ {call.name} {one_line(call.arguments, 100)}")
                self._end_line()
            case Logged(Result(success=False) as result):
                self._say(f"  {one_line(result.text, 300)}")
            case Logged(entry, transcript) if isinstance(entry, Cut):
                self._say(f"── {cut_line(entry)} ({transcript or handle(entry.id)})")
            case Activity(text) if text and (what := text.rpartition(" in ")[0] or text) != self._activity:
                self._activity = what  # a countdown is said once
                self._say(text)
            case Recalled(hits, _, automatic):
                rows = [f"{handle(hit.entry)} {hit.who}: {one_line(hit.text, 200)}" for hit in hits]
                self._say(
                    f"recalled {plural(len(hits), 'passage')}" if automatic else "\n".join(rows) or "Nothing found."
                )
            case Warned(alert):
                self._say(f"warning: {alert.text}")
            case Notice(text) | Show(text=text) | Copy(text):
                self._say(text)
            case Failed(text=text):
                self._say(f"ctxchat: {text}")

    def _say(self, text: str) -> None:
        self._end_line()
        print(printable(text), file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._begun:
            print(flush=True)
            self._begun = False


def print_json_error(error: ChatError) -> None:
    """For a failure that comes before there is a chat to report it."""
    print(json.dumps({"type": "error", "kind": error.kind, "text": error.text}), flush=True)


class JsonPrinter:
    def __init__(self, chat: Chat) -> None:
        self._chat = chat

    def __call__(self, event: Event) -> None:
        for each in self._objects(event):
            print(json.dumps(each), flush=True)

    def _objects(self, event: Event) -> list[Json]:
        match event:
            case Ready(session, model, window):
                return [{"type": "session", "id": session, "model": model, "window": window}]
            case Requested(purpose, tokens):
                return [{"type": "request", "purpose": purpose, "estimated_tokens": tokens}]
            case Logged(entry, transcript):
                return self._logged(entry, str(transcript) if transcript else None)
            case Recalled(hits, tokens, automatic):
                found = [{"entry": hit.entry, "text": hit.text, "who": hit.who, "note": hit.note} for hit in hits]
                return [{"type": "recall", "hits": found, "tokens": tokens, "automatic": automatic}]
            case Warned(alert):
                return [{"type": "warning", "limit": alert.limit, "text": alert.text, "urgent": alert.urgent}]
            case Notice(text) | Show(text=text) | Copy(text):
                return [{"type": "notice", "text": text}]
            case Failed(kind, text):
                return [{"type": "error", "kind": kind, "text": text}]
            case TurnEnded(outcome):
                return [{"type": "turn_end", "outcome": outcome}]
        return []

    def _logged(self, entry: Entry, path: str | None) -> list[Json]:
        match entry:
            case Assistant():
                calls = [
                    {
                        "type": "tool_call",
                        "id": call.id,
                        "name": call.name,
                        "arguments": _arguments(call.parsed(), call.arguments),
                    }
                    for call in entry.calls
                ]
                said = entry.text.strip() or not calls
                return [{"type": "reply", "text": entry.text, "finish": entry.finish}, *calls] if said else calls
            case Result() if isinstance(reply := self._chat.session.entry(entry.reply), Assistant):
                call = reply.calls[entry.index]
                return [{"type": "tool_result", "id": call.id, "name": entry.name, "success": entry.success}]
            case Spend(usage=usage):
                tokens = {"input_tokens": usage.input, "output_tokens": usage.output, "cached_tokens": usage.cached}
                return [
                    {
                        "type": "usage",
                        "purpose": entry.purpose,
                        **tokens,
                        "reported": entry.reported,
                        "cost": entry.cost,
                    }
                ]
            case Compaction() | Shrink():
                return [
                    _cut(entry, path) | {"cut": entry.id, "tokens_before": entry.before, "tokens_after": entry.after}
                ]
        return []


def _arguments(parsed: Json | None, written: str) -> Json | str:
    return written if parsed is None else parsed


def _cut(cut: Cut, path: str | None) -> Json:
    paths = [path] if path else []
    if isinstance(cut, Shrink):
        return {"type": cut.action, "count": len(cut.stubs), "paths": paths}
    if cut.strategy == "offload":
        return {"type": "offload", "count": cut.count, "paths": paths}
    fields = {"strategy": cut.strategy, "count": cut.count, "summary": cut.summary, "missing": cut.missing}
    return {"type": "compaction", **fields, "transcript": path}
