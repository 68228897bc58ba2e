"""A recorded conversation, with what each of its replies drew from the past."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ctxchat.context.cuts.loss import details
from ctxchat.context.cuts.words import is_wish
from ctxchat.core.branch import on_branch
from ctxchat.core.entry import Assistant, Entry, Message, Result, System, User, full_text
from ctxchat.core.session import Conversation

_LONGEST_RULE = 300  # characters


@dataclass(frozen=True, slots=True)
class Step:
    """One request, and the reply that it got."""

    inputs: tuple[User, ...]  # that came since the last reply
    reply: Assistant
    results: tuple[Result, ...]
    used: tuple[str, ...]  # the reply's paths, identifiers, numbers and links that had come up before
    rules: tuple[str, ...]  # the short messages so far that are worded like standing instructions
    pause: float = 0.0  # seconds since the request before, where both were recorded


@dataclass(frozen=True, slots=True)
class Recording:
    title: str
    system: str | None
    steps: tuple[Step, ...]

    @classmethod
    def of(cls, conversations: Sequence[Conversation]) -> "Recording":
        """Several conversations are joined into one, under the first system prompt."""
        steps, inputs, known, rules = list[Step](), list[User](), set[str](), tuple[str, ...]()
        logs = [on_branch(conversation.entries) for conversation in conversations]
        for entries in logs:
            results, asked_at, latest = _results(entries), 0.0, 0.0
            for entry in entries:
                if isinstance(entry, User):
                    inputs.append(entry)
                    if len(text := entry.text.strip()) <= _LONGEST_RULE and "\n" not in text and is_wish(text):
                        rules = (*rules[-200:], text)
                elif isinstance(entry, Assistant) and (inputs or steps):
                    used = tuple(detail for detail in details(full_text(entry)) if detail in known)
                    reply = replace(entry, signed=None, model="")
                    before, asked_at = asked_at, latest or entry.time
                    pause = max(asked_at - before, 0) if before else 0
                    steps.append(Step(tuple(inputs), reply, tuple(results.get(entry.id, ())), used, rules, pause))
                    inputs = []
                if isinstance(entry, Message):
                    latest = entry.time
                    known.update(details(full_text(entry)))
        system = next((entry.text for entries in logs for entry in entries if isinstance(entry, System)), None)
        title = conversations[0].title if len(conversations) == 1 else f"{len(conversations)} conversations, joined"
        return cls(title, system, tuple(steps))


def _results(entries: Sequence[Entry]) -> dict[int, list[Result]]:
    found: dict[int, list[Result]] = {}
    for entry in entries:
        if isinstance(entry, Result):
            found.setdefault(entry.reply, []).append(entry)
    return found
