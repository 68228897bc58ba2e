import json
import time

import pytest

from ctxchat.core.entry import Spend
from ctxchat.core.event import Warned
from tests.harness import SUMMARY, extends, filler, is_quoted, is_summary, prose, reads
from tests.server import Fault, Reply

CLAUDE = "anthropic/claude-sonnet-4-6"


async def priced(chat, model="openai/mock", window=32_000, table=(), **settings):
    """A model whose cache reads cost a tenth, and whose tokens are dear enough to show in cents."""
    base = chat.server.url if model.startswith("openai/") else chat.server.origin
    spec = {"id": model, "api_base": base, "input_price": 30, "output_price": 150, "cache_read_price": 3} | dict(table)
    settings |= {f"models__own__{key}": value for key, value in spec.items()}
    await chat.open("-m", "own", model=None, window=window, **{"context__background": "false"} | settings)


@pytest.fixture
def wait(monkeypatch):
    """Lets so many minutes pass."""

    def let_pass(minutes, now=time.time):
        before = time.time() - now()
        monkeypatch.setattr(time, "time", lambda: now() + before + 60 * minutes)

    return let_pass


@pytest.mark.parametrize("model", ["openai/mock", CLAUDE])
async def test_a_summary_is_asked_for_at_the_end_of_the_chats_own_request(chat, model):
    await chat.open(model=model, window=32_000)
    await chat.send(*filler(20, 300), "/compact focus:the bridge")
    (asked,) = chat.summary_requests
    assert extends(asked, chat.last)
    assert asked.tools == chat.last.tools != []
    assert asked.cached > 0.85 * asked.tokens
    assert asked.mentions("this topic: the bridge", "Stop before the message that begins “Note 1")
    assert SUMMARY in chat.compactions[0].summary.text


async def test_a_summary_does_not_show_the_message_that_waits_for_its_answer(chat):
    await chat.open(context__background="false", context__trigger="12 messages")
    await chat.send(*filler(6), "What is the capital of Peru?")
    assert not chat.summary_requests[0].mentions("Peru")
    assert chat.last.mentions("Peru", SUMMARY)


@pytest.mark.parametrize("model", ["openai/mock", CLAUDE])
async def test_a_summary_in_a_tool_loop_extends_the_loop(chat, model):
    await chat.open(model=model, context__background="false", context__trigger="12 messages")
    for number in range(8):
        (chat.workspace / f"{number}.txt").write_text(prose(200, number))
    searches = (Reply(calls=[("search_files", {"pattern": "river", "path": f"{number}.txt"})]) for number in range(8))
    chat.server.script(*searches, "Done.")
    await chat.send("Search them all.")
    asked = chat.summary_requests[0]
    assert extends(asked, chat.server.requests[chat.server.requests.index(asked) - 1])
    assert "ctxchat: this is a task" not in json.dumps([each for each in asked.messages if each["role"] == "tool"])


CHATTING = "Sure, happy to help with anything else you might need today, so just let me know whenever you like!"


@pytest.mark.parametrize("answer", [CHATTING, reads("a.txt"), Fault(400, "maximum context length is 8192 tokens")])
async def test_a_model_that_goes_on_with_the_chat_gets_quoted_text_instead(chat, answer):
    chat.server.respond = lambda request: SUMMARY if is_quoted(request) else answer if is_summary(request) else None
    await chat.send(*filler(10), "/compact")
    assert list(map(is_quoted, chat.summary_requests)) == [False, True]
    assert chat.compactions[0].summary.text.startswith(SUMMARY)
    assert chat.agent.window.model.window == 8192


@pytest.mark.parametrize("setting", [{"summary__model": "openai/other"}, {"summary__prompt": "<quoted>{messages}"}])
async def test_another_model_and_a_prompt_of_ones_own_get_quoted_text(chat, setting):
    await chat.open(**setting)
    await chat.send(*filler(10), "/compact")
    assert chat.compactions
    assert all(map(is_quoted, chat.summary_requests))


async def spent(chat, **settings):
    await priced(chat, window=128_000, **settings)
    chat.events.clear()
    await chat.send(*filler(45, 400))
    return sum(each.cost for each in chat.logged(Spend))


async def test_pays_compacts_early_and_cost_foretells_the_saving(chat):
    usual = await spent(chat)
    assert not chat.compactions
    await chat.send("/cost")
    foretold = float(chat.notices.partition("saved roughly $")[2].partition(",")[0])
    saved = usual - await spent(chat, context__trigger='["80%", "pays"]')
    assert chat.compactions
    assert 0 < saved / 3 < foretold < saved * 3


async def test_pays_clears_early(chat):
    await priced(chat, window=128_000, clear__trigger="pays")
    await chat.read_files(12, 1500)
    assert 0 < len(chat.shrinks("clear")) < 6


async def test_pays_and_a_cost_limit_say_when_prices_are_lacking(chat):
    await chat.open(context__trigger="pays", limits__cost=1)
    await chat.send("Hello.", "Again.")
    assert chat.notices.count('"pays" cannot fire') == chat.notices.count("limits.cost cannot work") == 1


async def test_results_are_cleared_early_once_the_cache_has_expired(chat, wait):
    await priced(chat)
    await chat.read_files(8, 1200)
    assert not chat.cuts
    wait(30)
    await chat.send("Back again.")
    assert len(chat.shrinks("clear")) == 1


async def test_an_expired_cache_clears_nothing_in_an_almost_empty_window(chat, wait):
    await priced(chat)
    await chat.read_files(8, 100)
    wait(30)
    await chat.send("Back again.")
    assert not chat.cuts


async def test_a_small_result_far_ahead_is_not_worth_the_cache(chat):
    await chat.open(model=CLAUDE, window=32_000, context__strategy="off")
    await chat.read_files(1, 100)
    await chat.send(*filler(8, 900))
    await chat.read_files(8, 1200, start=1)
    assert chat.shrinks("clear")
    assert chat.last.mentions("file0mark")


async def test_claude_reads_all_that_was_cleared_before_from_its_cache(chat):
    await chat.open(model=CLAUDE, window=32_000)
    await chat.read_files(2)
    await chat.send(*filler(5, 600), "/clear-tools keep:0", "Go on.")
    assert [at for at, each in enumerate(chat.last.messages) if "cache_control" in each][1] == 7


async def test_the_panel_follows_the_cache_and_warns_of_a_dear_request(chat, wait):
    await priced(chat, CLAUDE, clear__trigger="[]")
    await chat.read_files(6, 600)
    await chat.resume()
    warm = chat.client.gauge("Next.")
    assert 290 < warm.cache.seconds <= 300
    await chat.send("Next.")
    assert warm.cache.tokens == pytest.approx(chat.last.cached, rel=0.02)
    assert warm.next_cost == pytest.approx(chat.logged(Spend)[-1].cost, rel=0.25)
    wait(6)
    cold = chat.client.gauge()
    assert cold.cache.tokens == 0
    assert cold.next_cost > 5 * warm.next_cost
    assert "after /clear-tools" in cold.alerts[0].text
    assert "after /compact" in cold.alerts[0].text
    await chat.send("Go on.")
    assert [each.alert.limit for each in chat.of(Warned)] == ["cache"]
    assert not chat.client.gauge().alerts


async def test_claude_is_asked_for_an_hour_at_twice_the_price(chat, wait):
    await priced(chat, CLAUDE, table={"cache_ttl": "1h"})
    await chat.send(*filler(2, 1500))
    assert chat.last.messages[-1]["cache_control"] == {"type": "ephemeral", "ttl": "1h"}
    assert chat.logged(Spend)[-1].charge.cache_written == pytest.approx(chat.last.cache_written * 60e-6)
    wait(30)
    assert chat.client.gauge().cache.tokens


@pytest.mark.parametrize(
    ("change", "told"),
    [("/system Be brief.", "the system prompt changed"), ("/tools off shell", "the tools changed"), ("/compact", "")],
)
async def test_a_collapse_of_cache_reads_is_explained_unless_a_cut_did_it(chat, change, told):
    await chat.open(window=32_000)
    await chat.send(*filler(10, 800), change, "Go on.")
    assert chat.notices.partition("came from the prompt cache: ")[2].partition(".")[0] == told


async def test_a_collapse_after_a_change_of_effort_is_put_down_to_that(chat):
    await chat.open(model="litellm_proxy/gpt-6.2-sol", window=32_000)
    await chat.send(*filler(4, 1000), "/effort high")
    chat.server.forget_prompts()
    await chat.send("Go on.")
    assert "came from the prompt cache: the reasoning effort changed." in chat.notices


async def test_a_cache_that_the_server_dropped_is_told_from_one_that_expired(chat, wait):
    await priced(chat)
    await chat.send(*filler(4, 1000))
    chat.server.forget_prompts()
    await chat.send("One.", "Two.")
    assert "the server dropped it" in chat.notices
    chat.server.forget_prompts()
    wait(20)
    await chat.send("Three.")
    assert "it expired during a pause of 20 min" in chat.notices


async def test_cost_splits_the_bill_and_counts_embeddings(chat):
    table = {"id": "openai/embedder", "api_base": chat.server.url, "input_price": 1000}
    await priced(chat, CLAUDE, recall__embeddings="near", **{f"models__near__{k}": v for k, v in table.items()})
    await chat.send(*filler(8, 500), "/compact")
    await chat.agent.embeddings.caught_up(chat.chat.session.log)
    await chat.resume()
    await chat.send("/cost")
    read = sum(each.cached for each in chat.requests)
    assert f"cache reads  {read:>12,}  ${read * 3e-6:.2f}" in chat.notices
    for part in ("fresh input", "cache writes", "output", "summary with", "embedding with openai/embedder"):
        assert part in chat.notices
    assert chat.client.gauge().totals.cost == pytest.approx(sum(each.cost for each in chat.logged(Spend)))


async def test_a_summary_that_would_pass_the_cost_limit_is_not_asked_for(chat):
    await priced(chat, context__trigger="12 messages", limits__cost=0.001)
    await chat.send(*filler(7, 300))
    assert not chat.summary_requests
    assert "limits.cost leaves" in chat.notices
    assert chat.outcome == "done"


async def test_a_reply_that_broke_off_is_not_sent_again_past_the_cost_limit(chat):
    await priced(chat, limits__cost=0.05)
    chat.server.script(*[Reply("Half of it", end="drop")] * 3)
    await chat.send(prose(500))
    assert len(chat.requests) == 1
