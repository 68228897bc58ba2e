"""The printers show events: replies on stdout and all else on stderr, or everything as JSON lines."""

import json
import sys
from collections.abc import Callable
from typing import assert_never

from ctxchat.api.client import Client
from ctxchat.api.wording import worded
from ctxchat.core.describe import cut_items, cut_line
from ctxchat.core.entry import (
    Aside,
    Assistant,
    Compaction,
    Cut,
    Drop,
    DropInserts,
    Entry,
    Restore,
    Result,
    Rewrite,
    Shrink,
    Spend,
)
from ctxchat.core.error import ChatError
from ctxchat.core.event import (
    Activity,
    Answered,
    AsideUnderWay,
    BetweenSteps,
    Calling,
    Event,
    Failed,
    FilesListed,
    Logged,
    MentionRead,
    Notice,
    Opened,
    Progress,
    QueueChanged,
    Ready,
    Recalled,
    Requested,
    Returned,
    Running,
    SettingsChanged,
    SummaryReady,
    TurnEnded,
    Waiting,
    Warned,
)
from ctxchat.core.handles import handle
from ctxchat.core.message import Json
from ctxchat.core.model import Delta
from ctxchat.core.recall import Hit
from ctxchat.core.report import Report, Searched
from ctxchat.core.text import one_line, plural, printable

Printer = Callable[[Event], None]

_LONGEST_ARGUMENTS = 100  # characters that are shown of a tool call
_LONGEST_ERROR = 300  # and of its failure
# These events only keep a screen up to date.
_ScreenOnly = (
    Opened
    | Calling
    | Waiting
    | Running
    | AsideUnderWay
    | SummaryReady
    | Returned
    | QueueChanged
    | BetweenSteps
    | MentionRead
    | FilesListed
    | SettingsChanged
)


class TextPrinter:
    def __init__(self, *, answers: bool = True) -> None:
        """Without `answers`, stdout is kept for the JSON that --schema asks for."""
        self._answers = answers
        # A pipe gets each reply once it is whole, since text that a retry replaces cannot be taken back.
        self._live = answers and sys.stdout.isatty()
        self._begun = False  # part of a reply is printed, and its line is not ended
        self._activity = ""

    def __call__(self, event: Event) -> None:
        if isinstance(event, _ScreenOnly | Ready | TurnEnded):
            return
        match event:
            case Delta(text=text):
                if self._live and text:
                    print(printable(text), end="", flush=True)
                    self._begun = True
            case Requested(purpose):
                if purpose in ("chat", "aside"):
                    self._end_line()  # a second attempt begins the reply again
            case Logged():
                self._print_logged(event)
            case Answered(value):
                _print_value(value)
            case Activity(whole=text):
                if text and not event.ticks and text != self._activity:
                    self._activity = text
                    self._say(text)
            case Progress(text):
                if text:
                    self._say(text)
            case Recalled(hits):
                self._say(f"recalled {plural(len(hits), 'passage')}")
            case Warned(alert):
                self._say(f"warning: {alert.text}")
            case Notice(text):
                self._say(text)
            case Report():
                if text := worded(event):
                    self._say(text)
            case Failed(text=text):
                self._say(f"ctxchat: {text}")
            case _:
                assert_never(event)

    def _print_logged(self, event: Logged) -> None:
        entry = event.entry
        if isinstance(entry, Assistant):
            if not self._live and entry.text.strip() and self._answers:
                print(printable(entry.text), flush=True)
            for call in entry.calls:
                self._say(f"▸ {call.name} {one_line(call.arguments, _LONGEST_ARGUMENTS)}")
            self._end_line()
        elif isinstance(entry, Aside):
            if not self._live:
                print(printable(entry.answer), file=sys.stdout if self._answers else sys.stderr, flush=True)
            self._end_line()
        elif isinstance(entry, Result) and not entry.success:
            self._say(f"  {entry.why_failed.kind}: {one_line(entry.why_failed.sentence, _LONGEST_ERROR)}")
        elif isinstance(entry, Cut):
            self._say(f"── {cut_line(entry)} ({event.transcript or handle(entry.id)})")
            for item in cut_items(entry):
                self._say(f"   {item}")
        elif isinstance(entry, DropInserts):
            self._say(f"── {cut_line(entry)}")

    def _say(self, text: str) -> None:
        self._end_line()
        print(printable(text), file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._begun:
            print(flush=True)
            self._begun = False


class QuietPrinter:
    """This prints only each turn's final answer, or why there is none or it is not whole."""

    def __init__(self, *, answers: bool = True) -> None:
        self._answers = answers
        self._reply: Assistant | None = None
        self._notice = ""
        self._failed = False  # just now, so a notice is about that

    def __call__(self, event: Event) -> None:
        match event:
            case Logged(Assistant() as reply):
                self._reply = reply
                self._notice = ""
            case Logged(Aside(answer=answer)) if self._answers:
                print(printable(answer), flush=True)
            case Answered(value):
                _print_value(value)
            case Failed(text=text):
                print(f"ctxchat: {printable(text)}", file=sys.stderr, flush=True)
            case Notice(text) if self._failed:
                print(printable(text), file=sys.stderr, flush=True)
            case Notice(text):
                self._notice = text
            case TurnEnded(outcome):
                if outcome not in ("failed", "interrupted"):
                    self._end_turn(over_budget=outcome == "budget")
                self._reply = None
            case _:
                pass  # all else is kept quiet
        self._failed = isinstance(event, Failed)

    def _end_turn(self, *, over_budget: bool) -> None:
        reply = self._reply
        if reply and reply.text.strip() and not reply.calls and self._answers:
            print(printable(reply.text), flush=True)
        cut_short = over_budget or (reply is not None and reply.finish != "done")
        if cut_short and self._notice:
            print(printable(self._notice), file=sys.stderr, flush=True)


def _print_value(value: object) -> None:
    """Characters that a terminal would act on are escaped, since to remove them would change the value."""
    text = json.dumps(value, ensure_ascii=False)
    print(text if text.isprintable() else json.dumps(value), flush=True)


def print_json_error(error: ChatError) -> None:
    """Print a failure that comes before there is a chat to report it."""
    print(json.dumps({"type": "error", "kind": error.kind, "text": error.text}), flush=True)


class JsonPrinter:
    def __init__(self, client: Client) -> None:
        self._client = client

    def __call__(self, event: Event) -> None:
        for each in self._objects(event):
            print(json.dumps(each), flush=True)

    def _objects(self, event: Event) -> list[Json]:
        if isinstance(event, _ScreenOnly | Delta | Activity):
            return []
        match event:
            case Ready(session, model, window):
                return [{"type": "session", "id": session, "model": model, "window": window}]
            case Requested(purpose, tokens):
                return [{"type": "request", "purpose": purpose, "estimated_tokens": tokens}]
            case Logged(entry, transcript):
                return self._logged(entry, str(transcript) if transcript else None)
            case Recalled(hits, tokens) | Searched(_, hits, tokens):
                open_session = event.session if isinstance(event, Searched) else ""
                found = [_hit(hit, open_session) for hit in hits]
                return [{"type": "recall", "hits": found, "tokens": tokens, "automatic": isinstance(event, Recalled)}]
            case Warned(alert):
                return [{"type": "warning", "limit": alert.limit, "text": alert.text, "urgent": alert.urgent}]
            case Notice(text):
                return [{"type": "notice", "text": text}]
            case Progress(text):
                return [{"type": "notice", "text": text}] if text else []
            case Report():
                text = worded(event)
                return [{"type": "notice", "text": text}] if text else []
            case Failed(kind, text):
                return [{"type": "error", "kind": kind, "text": text}]
            case Answered(value):
                return [{"type": "answer", "value": value}]
            case TurnEnded(outcome):
                return [{"type": "turn_end", "outcome": outcome}]
            case _:
                assert_never(event)

    def _logged(self, entry: Entry, path: str | None) -> list[Json]:
        if isinstance(entry, Assistant):
            return _reply(entry)
        if isinstance(entry, Result):
            return self._result(entry)
        if isinstance(entry, Spend):
            return [_usage(entry)]
        if isinstance(entry, DropInserts):
            return [{"type": "drop_inserts", "tokens_before": entry.before, "tokens_after": entry.after}]
        if isinstance(entry, Aside):
            return [{"type": "reply", "text": entry.answer, "finish": entry.finish, "aside": True}]
        if isinstance(entry, Cut):
            return [_cut(entry, path) | {"cut": entry.id, "tokens_before": entry.before, "tokens_after": entry.after}]
        return []

    def _result(self, result: Result) -> list[Json]:
        reply = self._client.history.entry(result.reply)
        if not isinstance(reply, Assistant):
            return []
        call = reply.calls[result.index]
        return [{"type": "tool_result", "id": call.id, "name": result.name, "success": result.success}]


def _reply(reply: Assistant) -> list[Json]:
    objects: list[Json] = []
    if reply.text.strip() or not reply.calls:
        objects.append({"type": "reply", "text": reply.text, "finish": reply.finish})
    for call in reply.calls:
        parsed = call.parsed()
        arguments = call.arguments if parsed is None else parsed
        objects.append({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
    return objects


def _usage(spend: Spend) -> Json:
    return {
        "type": "usage",
        "purpose": spend.purpose,
        "input_tokens": spend.usage.input,
        "output_tokens": spend.usage.output,
        "cached_tokens": spend.usage.cached,
        "cache_written_tokens": spend.usage.cache_written,
        "reported": spend.reported,
        "cost": spend.cost,
        "price_source": spend.price_source.kind if spend.price_source else None,
    }


def _cut(cut: Cut, path: str | None) -> Json:
    paths = [path] if path else []
    match cut:
        case Shrink():
            return {"type": cut.action, "count": len(cut.stubs), "paths": paths}
        case Drop():
            return {"type": "drop", "count": len(cut.entries), "paths": paths}
        case Restore():
            return {"type": "restore", "count": len(cut.entries), "paths": paths}
        case Compaction(strategy="offload"):
            return {"type": "offload", "count": cut.count, "paths": paths}
        case Compaction():
            fields = {"strategy": cut.strategy, "count": cut.count, "missing": cut.missing}
            return {"type": "compaction", **fields, "summary": cut.summary.text, "transcript": path}
        case Rewrite(by_user=True):
            return {"type": "notice", "text": "The summary now reads as you wrote it."}
        case Rewrite():
            fields = {"strategy": "summary", "count": 0, "missing": ()}
            return {"type": "compaction", **fields, "summary": cut.summary.text, "transcript": path}
        case _:
            assert_never(cut)


def _hit(hit: Hit, open_session: str) -> Json:
    found: Json = {"entry": hit.entry, "text": hit.text, "who": hit.who, "note": hit.note, "handle": hit.handle}
    if hit.source:
        found |= {"session": hit.source.id, "title": hit.source.title}
    elif open_session:
        found |= {"session": open_session}
    return found | {"in_view": hit.in_view, "dropped": hit.dropped}
