import asyncio
import json

import pytest

from ctxchat.core.model import Call, ModelSpec
from ctxchat.providers.catalog.facts import describe
from ctxchat.providers.local.embedded import WINDOW, obstacle
from tests.live.program import ctxchat, of

pytestmark = [pytest.mark.live, pytest.mark.timeout(900), pytest.mark.skipif(bool(obstacle()), reason=obstacle())]


def test_the_embedded_model_is_fetched_and_holds_a_conversation(workspace):
    (script := workspace / "in.txt").write_text("What is the capital of France?\nAnd of Italy?")
    options = "--set", "models.small={id='embedded', max_output=40, params={temperature=0}}", "-m", "small"
    printed = ctxchat("run", "--json", "--script", script, "--workspace", workspace, *options)
    events = [json.loads(line) for line in printed.splitlines()]

    assert of(events, "session")[0]["window"] == WINDOW
    first, second = (event["text"] for event in of(events, "reply"))
    assert "Paris" in first and "Rome" in second
    assert all(event["reported"] and event["cost"] == 0 for event in of(events, "usage"))


async def test_an_interrupted_reply_makes_way_for_the_next(worker):
    model, begun = await describe(ModelSpec("embedded", params={"temperature": 0})), asyncio.Event()

    def call(text, tokens):
        return Call(model, [{"role": "user", "content": text}], [], tokens)

    story = asyncio.create_task(worker.complete(call("Write a very long story.", 2000), lambda _: begun.set()))
    await begun.wait()
    story.cancel()
    assert "Paris" in (await worker.complete(call("What is the capital of France?", 20))).text
