"""The planner's rules, each in a situation that is built by hand. A word is one token here."""

import dataclasses

import pytest
from msgspec.structs import replace

from ctxchat.agent.model.policy import plan_budget
from ctxchat.config.load import with_setting
from ctxchat.config.settings import Settings
from ctxchat.context.cache import PromptCache
from ctxchat.context.counting.meter import Meter
from ctxchat.context.cuts import planner
from ctxchat.context.cuts.planner import Situation, idle_step, next_step
from ctxchat.context.cuts.steps import (
    Attempts,
    Send,
    ShrinkItems,
    Slide,
    StartHooks,
    StartSummary,
    Summarise,
    TakeSummary,
    TooBig,
)
from ctxchat.context.forecast import dry_run
from ctxchat.context.request.builder import RequestBuilder
from ctxchat.context.request.sources import Terms
from ctxchat.context.view import View
from ctxchat.core.entry import Assistant, Insert, Result, System, Undo, User
from ctxchat.core.gauge import Taken
from ctxchat.core.message import ToolCall
from ctxchat.core.model import Model, ModelProfile, ModelSpec, Prices
from ctxchat.core.surroundings import Surroundings
from tests.pictures import image, plain

# The budget is 9,000 tokens, and a compaction is due at 7,200.
MODEL = Model(ModelSpec("mock"), 12_000, "setting", ModelProfile(max_images=3), prices=Prices(3e-6, 15e-6, 3e-7, 3e-6))
COLD = {"cache": PromptCache(keys=("sent long ago",)), "time": 10_000.0}


def words(count):
    return " ".join(["word"] * count)


def talk(tokens):
    return [kind(text=words(96)) for _ in range(tokens // 200) for kind in (User, Assistant)]


def reading(count, size):
    call = ToolCall("call", "read_file", "{}")
    return [each for _ in range(count) for each in (Assistant(calls=(call,)), Result(0, 0, "read_file", words(size)))]


def recalled(tokens):
    return Insert(topic="recall", text=words(tokens))


def situation(entries, *settings, **facts):
    chosen = Settings()
    for setting in settings:
        chosen = with_setting(chosen, setting)
    budget, _ = plan_budget(chosen, MODEL, strict=True)
    meter = Meter(lambda text: len(text.split()))
    builder = RequestBuilder(Terms(MODEL, budget, meter.count, "", (), {}, Surroundings()), meter)
    numbered = [replace(entry, id=number) for number, entry in enumerate(entries, 1)]
    view = View(replace(each, reply=each.id - 1) if isinstance(each, Result) else each for each in numbered)
    return Situation(builder, view, MODEL, **facts)


ASK = User(text="And now?")
DUE = [*talk(7400), ASK]
FULL = [*talk(9600), ASK]
PAUSED = Undo(edit=0, pauses_cuts=True)
FAILED = Attempts(summary_failed=True)
FEW_OLD_RESULTS = [*talk(4600), *reading(6, 450), ASK]
PAYS = ('context.trigger=["80%", "pays"]', 'clear.trigger=["pays"]')

CASES = {
    "a small request": (situation([*talk(1000), ASK]), None, Send),
    "an image too many": (
        situation([User(text="", images=(image(plain(1)),) * 4)]),
        "clear_excess_images",
        ShrinkItems,
    ),
    "a result that cannot be sent": (situation([ASK, *reading(1, 20_000)]), "offload_new_results", ShrinkItems),
    "an input that cannot be sent": (situation([User(text=words(20_000))]), "offload_long_input", ShrinkItems),
    "a document that a compaction could not spare": (
        situation([User(text=words(7500)), *talk(400), ASK], "clear.trigger=[]"),
        "offload_documents_without_room",
        ShrinkItems,
    ),
    "old results, well below the trigger": (situation([ASK, *reading(10, 400), ASK]), None, Send),
    "the same with a cold cache": (situation([ASK, *reading(10, 400), ASK], **COLD), "shrink_while_cold", ShrinkItems),
    "old results at the trigger": (situation([ASK, *reading(16, 400), ASK]), "shrink_at_triggers", ShrinkItems),
    "the same after an undo": (situation([ASK, *reading(16, 400), PAUSED, ASK]), None, Send),
    "old results that cost money": (
        situation([ASK, *reading(10, 400), ASK], 'clear.trigger=["pays"]'),
        "shrink_for_its_price",
        ShrinkItems,
    ),
    "old inserts that free little": (situation([recalled(1000), *talk(5600), ASK]), None, Send),
    "old inserts that free much": (situation([recalled(2000), *talk(4600), ASK]), "shrink_at_triggers", ShrinkItems),
    "old results that only just avert a compaction": (situation(FEW_OLD_RESULTS), "shrink_at_triggers", ShrinkItems),
    "the same with its summary ready": (
        situation(FEW_OLD_RESULTS, stage="ready", background=True),
        "take_prepared_summary",
        TakeSummary,
    ),
    "old results that put a ready summary off for long": (
        situation([ASK, *reading(18, 400), ASK], stage="ready", background=True),
        "shrink_at_triggers",
        ShrinkItems,
    ),
    "old inserts that cost money": (
        situation([*talk(5000), recalled(1000), ASK], PAYS[1]),
        "shrink_for_its_price",
        ShrinkItems,
    ),
    "the same where a compaction pays too": (
        situation([*talk(5000), recalled(1000), ASK], *PAYS),
        "compact_for_its_price",
        Summarise,
    ),
    "the same while its summary is written": (
        situation([*talk(5000), recalled(1000), ASK], *PAYS, stage="writing", background=True),
        None,
        Send,
    ),
    "a warning too many": (
        situation([*talk(7000), Insert(topic="notice", text=words(2500)), ASK], "clear.trigger=[]"),
        "drop_inserts_to_fit",
        ShrinkItems,
    ),
    "a summary that is ready": (situation(DUE, stage="ready", background=True), "take_prepared_summary", TakeSummary),
    "one that needs its hooks": (situation(DUE, stage="written", background=True), "take_prepared_summary", StartHooks),
    "one that is being written": (situation(DUE, stage="writing", background=True), None, Send),
    "the same, with no room left": (
        situation(FULL, stage="writing", background=True),
        "take_prepared_summary",
        TakeSummary,
    ),
    "the trigger": (situation(DUE), "compact_at_trigger", Summarise),
    "the trigger, with a background": (situation(DUE, background=True), "compact_at_trigger", StartSummary),
    "the same on a busy server": (situation(DUE, background=True, exclusive=True), "compact_at_trigger", Summarise),
    "the trigger of a sliding window": (situation(DUE, "context.strategy=window"), "compact_at_trigger", Slide),
    "a past of many windows": (situation([*talk(60_000), ASK]), "compact_at_trigger", Slide),
    "a summary that failed, with room left": (situation(DUE, attempts=FAILED), None, Send),
    "a summary that failed, without": (situation(FULL, attempts=FAILED), "compact_at_trigger", Slide),
    "two compactions that were not enough": (situation(FULL, attempts=Attempts(compactions=2)), "last_resort", Slide),
    "compaction switched off": (situation(FULL, "context.strategy=off"), "last_resort", TooBig),
    "a long past that costs money": (
        situation([*talk(6000), ASK], 'context.trigger=["80%", "pays"]'),
        "compact_for_its_price",
        Summarise,
    ),
    "nearly the trigger": (situation([*talk(6800), ASK], background=True), "summarise_ahead", StartSummary),
    "a system prompt that fills the window": (
        situation([System(text=words(7000)), *talk(400), ASK]),
        "send_though_crowded",
        Send,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_first_rule_that_applies_gives_the_step(name):
    now, rule, step = CASES[name]
    assert next((each.__name__ for each in planner.RULES if each(now)), None) == rule
    assert type(next_step(now)) is step


def test_every_rule_has_a_case():
    assert {rule for _, rule, _ in CASES.values()} >= {rule.__name__ for rule in planner.RULES}


@pytest.mark.parametrize("name", [name for name, (now, _, step) in CASES.items() if now.stage == "none"])
def test_a_dry_run_ends_with_a_request_that_fits_and_leaves_the_view_alone(name):
    now, _, step = CASES[name]
    version = now.view.version
    assert dry_run(now, 1000).after.full == (step is TooBig)
    assert now.view.version == version


def test_between_turns_a_ready_summary_is_taken_only_once_it_is_due():
    early = situation(talk(6800), stage="ready", background=True)
    assert idle_step(early) is None
    assert idle_step(dataclasses.replace(early, more_tokens=600)) == TakeSummary()


def test_the_next_cut_is_the_first_that_a_growing_request_would_meet():
    clearing = dry_run(situation([ASK, *reading(10, 400), ASK]), 1000).next_cut
    summary = dry_run(situation([*talk(1000), ASK]), 1000).next_cut
    assert clearing.takes[0].kind == "clear" and clearing.tokens < 7200
    assert (summary.takes, summary.tokens, summary.turns) == ((Taken("summary"),), 7200, 30)


def test_the_next_cut_is_the_summary_under_way_where_clearing_would_hardly_put_it_off():
    entries = [*talk(4800), *reading(6, 330), ASK]
    assert dry_run(situation(entries), 1000).next_cut.takes[0].kind == "clear"
    assert dry_run(situation(entries, stage="writing", background=True), 1000).next_cut.takes == (Taken("summary"),)
