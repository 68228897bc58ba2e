"""Runs every recording under every setting, away from the user's own sessions, and picks the best setting."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ctxchat.agent.chat import Chat
from ctxchat.agent.runtime import Runtime
from ctxchat.config.home import Home
from ctxchat.config.settings import HookSettings, Settings
from ctxchat.core.model import Choice
from ctxchat.providers.transport import Transport
from ctxchat.replay.placeholder import Placeholder
from ctxchat.replay.player import Player, RecordedTime
from ctxchat.replay.questions import Question
from ctxchat.replay.recording import Recording
from ctxchat.replay.tally import Tally
from ctxchat.replay.variants import Variant
from ctxchat.store.catalog import Catalog, Record
from ctxchat.store.database import Database

_AS_GOOD = 0.02  # a share of details, rules or answers that is not worth paying more for
_AS_CHEAP = 1.1  # within this, keeping more is worth the price


@dataclass(frozen=True, slots=True)
class Trial:
    recordings: Sequence[Recording]
    variants: Sequence[Variant]
    settings: Settings
    choice: Choice
    questions: Sequence[Question] = ()


async def compare(trial: Trial, transport: Transport | None, progress: Callable[[float, str], None]) -> list[Tally]:
    """Without a transport nothing is sent anywhere, and the questions are only priced."""
    asked = len(trial.questions) if transport else 0
    steps, done = len(trial.variants) * sum(len(each.steps) + asked for each in trial.recordings), 0
    longest = max(trial.recordings, key=lambda each: len(each.steps))
    tallies = [Tally(variant.name, variant.changes) for variant in trial.variants]

    def on_step() -> None:
        nonlocal done
        progress((done := done + 1) / steps, tally.name)

    for variant, tally in zip(trial.variants, tallies, strict=True):
        wanted = variant.over(trial.settings)
        with tempfile.TemporaryDirectory(prefix="ctxchat-") as name, closing(Database(Path(name))) as database:
            for recording in trial.recordings:
                catalog, clock, settings = Catalog(database), RecordedTime(), _contained(wanted, transport)
                runtime = Runtime(
                    Home.under(Path(name)), settings, catalog, transport or Placeholder(), recorded_time=clock
                )
                chat = Chat(runtime, Record(catalog.new_id(), name, trial.choice))
                try:
                    chat.begin()
                    agent = await chat.agent()
                    background = wanted.context.background and not agent.window.model.serial
                    player = Player(
                        agent, tally, clock, cuts=variant.cuts, real=transport is not None, background=background
                    )
                    await player.play(recording, on_step)
                    if transport is None:
                        player.price_questions(len(trial.questions))
                    elif asked and (wanted.context.strategy != "off" or agent.window.spare > 200):
                        await player.ask(trial.questions, on_step)
                finally:
                    await chat.close()
                tally.sizes = player.sizes if recording is longest else tally.sizes
    return tallies


def recommend(tallies: Sequence[Tally], *, real: bool) -> Tally | None:
    """A setting that always fits, keeps about as much as the best, and costs about as little as such a one can."""
    fitting = [each for each in tallies if not each.too_big]
    if not any(each.cuts for each in fitting):
        return None
    # A conversation that outgrows the window needs some way to go on, even if these did not.
    fitting = [each for each in fitting if "context.strategy=off" not in each.changes] or fitting
    if not real:  # a placeholder holds nothing, which says nothing against summaries
        fitting = [each for each in fitting if "context.strategy=window" not in each.changes] or fitting
    for measure in ("score", "rules", "details"):
        best = max(getattr(each, measure) or 0 for each in fitting)
        fitting = [each for each in fitting if (getattr(each, measure) or 0) >= best - _AS_GOOD]
    cheapest = min(each.cost or each.sent for each in fitting)
    fitting = [each for each in fitting if (each.cost or each.sent) <= cheapest * _AS_CHEAP]
    return max(fitting, key=lambda each: (each.score or 0, each.details or 0, -(each.cost or each.sent)))


def _contained(settings: Settings, transport: Transport | None) -> Settings:
    """A replay starts no program, embeds nothing, and cuts at the trigger itself, so that it can be repeated."""
    strategy = "summary" if settings.context.strategy == "provider" and not transport else settings.context.strategy
    return replace(
        settings,
        mcp={},
        hooks=HookSettings(),
        context=replace(settings.context, background=False, strategy=strategy),
        recall=replace(settings.recall, embeddings=None, scope="session"),
    )
