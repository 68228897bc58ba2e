"""The bill for the public coding runs, joined into one session at 128k, against the same session without cuts."""

import json
from collections.abc import AsyncIterator, Iterator

from benchmarks.conversations import data_file
from benchmarks.figure import Figure
from ctxchat.config.settings import Settings
from ctxchat.core.entry import Assistant, Entry, Result, User
from ctxchat.core.message import ToolCall
from ctxchat.core.model import Choice, ModelSpec
from ctxchat.core.session import Conversation
from ctxchat.formats.importing import read_conversations
from ctxchat.replay.compare import Trial, compare
from ctxchat.replay.recording import Recording
from ctxchat.replay.variants import USUAL

PRICES = {"input_price": 1, "output_price": 5, "cache_read_price": 0.1, "cache_write_price": 1.25}
SETTINGS = Settings(models={"priced": ModelSpec("anthropic/claude-sonnet-4-6", window=128_000, **PRICES)})
TARGETS = {"no cuts": None, "whole pipeline": 0.46, "when it pays": 1 / 3}


async def run() -> AsyncIterator[Figure]:
    runs = [each for path in sorted(data_file("mini-swe-agent").iterdir()) for each in read_conversations(path)]
    variants = [each for each in USUAL if each.name in TARGETS]
    forms = {"as recorded": runs, "as tool calls": [Conversation("", tuple(_as_calls(each))) for each in runs]}
    for form, logs in forms.items():
        recording = Recording.of(logs)
        whole, *cut = await compare(Trial([recording], variants, SETTINGS, Choice("priced")), None, lambda *_: None)
        yield Figure(f"{form}, no cuts", f"${whole.cost:.2f} for {len(recording.steps)} requests")
        for tally in cut:
            share, target = tally.cost / whole.cost, TARGETS[tally.name]
            value = f"{share:.1%}, {tally.cuts} cuts, {tally.details:.1%} of details"
            yield Figure(f"  {tally.name}", value, f"≤ {target:.1%}", share <= target)
            if tally.summary_sent:
                cached = tally.summary_cached / tally.summary_sent
                yield Figure("    the summariser's input from the cache", f"{cached:.1%}", "≥ 85%", cached >= 0.85)


def _as_calls(run: Conversation) -> Iterator[Entry]:
    """The runs have each command in a reply's text, and its output as the next user message."""
    asker = None
    for entry, following in zip(run.entries, [*run.entries[1:], None], strict=True):
        if isinstance(entry, Assistant) and isinstance(following, User):
            text, _, command = entry.text.rpartition("```bash")
            call = ToolCall("", "shell", json.dumps({"command": command.strip().removesuffix("```")}))
            yield (asker := Assistant(id=entry.id, text=text, calls=(call,)))
        elif isinstance(entry, User) and asker:
            yield Result(id=entry.id, reply=asker.id, index=0, name="shell", text=entry.text)
        else:
            yield entry
