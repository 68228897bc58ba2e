"""The embedded model's start, with a stand-in for the worker."""

import asyncio

import pytest

from ctxchat.core.error import ModelError
from ctxchat.core.event import Activity, Returned
from ctxchat.core.model import Completion


class Host:
    def __init__(self):
        self.outcomes, self.calls, self.loading = asyncio.Queue(), [], False

    async def load(self, model, on_fetch):
        self.loading = True
        try:
            on_fetch(100_000_000, 400_000_000)
            if error := await self.outcomes.get():
                raise error
        finally:
            self.loading = False

    async def complete(self, call, on_delta=None):
        self.calls.append(call)
        return Completion("Hello.")


@pytest.fixture
async def host(chat, monkeypatch):
    monkeypatch.setattr("ctxchat.providers.local.embedded.obstacle", lambda brief=False: "")
    chat.worker = host = Host()
    await chat.open("-m", "embedded", model=None, window=None)
    await chat.until(lambda: host.loading)
    return host


async def test_it_loads_ahead_of_the_first_message_with_a_bar(chat, host):
    assert chat.of(Activity)[-1].text == "Downloading █████░░░░░░░░░░░░░░░ 100 of 400 MB"
    host.outcomes.put_nowait(None)
    await chat.send("hello")
    (call,) = host.calls
    assert (call.model.window, call.tools, call.model.profile.serial, call.model.prices.input) == (2048, [], True, 0)


async def test_an_interrupt_stops_the_download_and_the_next_message_takes_it_up(chat, host):
    chat.inbox.submit("hello")
    await chat.until(lambda: chat.inbox.busy and not chat.inbox.queued)
    await asyncio.sleep(0.05)
    chat.inbox.interrupt()
    await chat.until(lambda: not host.loading and chat.of(Returned))
    host.outcomes.put_nowait(None)
    await chat.send("hello")
    assert chat.outcome == "done"


async def test_a_failure_is_told_and_another_model_can_be_chosen_meanwhile(chat, host, server):
    host.outcomes.put_nowait(ModelError("unreachable", "No network."))
    await chat.until(lambda: chat.errors == "No network.")
    await chat.send(f"/model openai/mock api_base:{server.url}", "hello")
    assert chat.outcome == "done" and not host.loading


async def test_without_the_extra_the_error_says_how_to_install_it(chat, monkeypatch):
    monkeypatch.setattr("ctxchat.providers.local.embedded.obstacle", lambda brief=False: "Install the extra.")
    await chat.send("/model embedded")
    assert chat.errors == "Install the extra." and chat.client.choice.name == "openai/mock"
