"""Undo, resume and rewind, which all read the one log."""

import random

import pytest

from ctxchat.core.branch import on_branch
from ctxchat.core.entry import User
from tests.harness import SUMMARY, filler, prose, reads
from tests.server import Fault, Reply


async def test_undo_restores_history_and_keeps_later_turns(chat):
    await chat.send("Hello.", "the port is 8443", *filler(8), "/compact", "carry on", "/undo", "which port?")
    assert chat.last.mentions("the port is 8443", "carry on", *filler(8))
    assert not chat.last.mentions(SUMMARY)
    assert chat.chat.session.status(chat.cuts[0].id) == "undone"
    assert chat.chat.gauge().trigger == 4915


async def test_an_undone_automatic_cut_is_not_redone_until_the_window_is_full(chat, server):
    await chat.open()
    while not chat.cuts:
        await chat.send(prose(120))
    await chat.send("/undo", "hi")
    await chat.resume()
    await chat.send("hi")
    assert len(chat.cuts) == 1
    await chat.send(*filler(12))
    assert len(chat.cuts) == 2
    assert not server.refused


async def test_any_cut_can_be_undone_and_takes_the_compactions_built_on_it_along(chat):
    await chat.read_files(4)
    await chat.send("/clear-tools keep:0", *filler(3), "/compact keep:4 messages", *filler(3), "/compact")
    cleared, first, second = chat.cuts
    await chat.send(f"/undo e{first.id}", "hi")
    assert [chat.chat.session.status(cut.id) for cut in (cleared, first, second)] == ["live", "undone", "undone"]
    assert chat.last.mentions("Read file 1.")
    assert not chat.last.mentions("file1mark")
    await chat.send("/undo", "hi", "/undo", f"/undo e{first.id}")
    assert chat.last.mentions("file1mark")
    assert "no cut to undo" in chat.errors
    assert "not a cut that is in force" in chat.errors


async def test_a_retry_takes_back_the_summary_that_described_the_old_reply(chat, server):
    await chat.send(*filler(5))
    server.script(f"The old answer. {prose(200)}", "The new answer.")
    await chat.send("the question", "/compact keep:0", "/retry", "hi")
    assert chat.last.mentions("Note 1:", "the question", "The new answer.")
    assert not chat.last.mentions(SUMMARY)
    assert not chat.last.mentions("The old answer.")
    assert any("The old answer." in getattr(entry, "text", "") for entry in chat.chat.session.conversation().entries)


async def test_a_retry_after_a_failure_in_a_tool_loop_runs_nothing_twice(chat, server, workspace):
    (workspace / "a").write_text("alpha")
    server.script(reads("a"), Fault(400, "no"), "It says alpha.")
    await chat.send("Read a.", "/retry")
    assert chat.requests[-1].messages == chat.requests[-2].messages
    assert chat.outcome == "done"


def random_step(rng, chat):
    """Scripts the server, and gives the input."""
    chat.server.script(*random_replies(rng, chat.workspace)) if (talk := rng.random() < 0.62) else None
    if talk:
        size = rng.choice([3, 30, 30, 200, 200, 900, 6000])
        return f"m{rng.random()} " + (
            prose(size, rng.random()) if rng.random() < 0.8 else "天气很好，我们去公园。" * (size // 6)
        )
    cuts = [cut.id for cut in chat.cuts] or [1]
    return rng.choice(
        ["/compact", f"/compact keep:{rng.randrange(6)} messages", "/clear-tools keep:0", "/clear-tools", "/offload",
         "/offload history", "/undo", "/undo", f"/undo e{rng.choice(cuts)}", "/pin short note", "/unpin 1", "/retry",
         "/summary Edited by hand.", "resume", "resume"]
    )  # fmt: skip


def random_replies(rng, workspace):
    for _ in range(rng.choice([0, 0, 1, 1, 4])):
        names = [f"f{rng.randrange(99)}" for _ in range(rng.choice([1, 1, 2, 5]))]
        for name in names[: rng.randrange(1, 6)]:
            (workspace / name).write_text(prose(rng.choice([0, 20, 300, 3000]), rng.random()))
        calls = [("read_file", {"path": name}) for name in names]
        yield Reply(prose(rng.choice([0, 9])), calls, ids=["call_0"] * len(calls), reasoning="Hm.", signed=True)
    yield rng.choice(
        [Reply(prose(rng.choice([5, 80, 300]))), Reply("Cut", finish="length"), Reply(""), Fault(400, "no")][
            : rng.choice([1, 1, 4])
        ]
    )


@pytest.mark.parametrize("seed", range(12))
async def test_any_mix_of_steps_gives_valid_requests_that_fit_and_resumes_exactly(chat, server, seed):
    rng, said = random.Random(seed), []
    await chat.open(
        model=["openai/mock", "anthropic/claude-sonnet-4-6"][seed % 2],
        window=rng.choice([2048, 4096, 8192]),
        context__strategy=rng.choice(["summary", "summary", "window"]),
    )
    await chat.send("Hello.")
    for _ in range(45):
        if (step := random_step(rng, chat)) == "resume":
            before, gauge = chat.agent.panel.request().call, chat.chat.gauge()
            await chat.resume()
            after = chat.agent.panel.request().call
            assert after.messages == before.messages
            assert (after.tools, after.max_tokens) == (before.tools, before.max_tokens)
            assert chat.chat.gauge().parts == gauge.parts
        else:
            said += [] if step.startswith("/") else [step]
            await chat.send(step)
    server.respond = lambda request: SUMMARY
    await chat.send("hi")
    assert chat.outcome == "done"
    assert [request.refusal for request in server.refused] == []
    stored = [entry.text for entry in on_branch(chat.chat.session.conversation().entries) if isinstance(entry, User)]
    assert stored == ["Hello.", *said, "hi"]
