import os
import re
import sys
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from textual import events

from ctxchat.agent.chat import Chat
from ctxchat.config.state import read_state
from ctxchat.core.error import ChatError
from ctxchat.core.model import ModelSpec
from ctxchat.providers.catalog import keys
from ctxchat.providers.catalog.endpoint import resolve
from ctxchat.tui.app import ChatApp
from tests.tui.person import Person

KEY = "sk-pasted-0123456789abcdef"


@pytest.fixture
def arrive(chat, server, monkeypatch):
    """Opens the app for someone who has chosen no model."""
    monkeypatch.setenv("OPENAI_API_BASE", server.url)  # a hosted model's calls stay on loopback
    monkeypatch.setattr("ctxchat.tui.screens.questions.PAUSE", 0)

    @asynccontextmanager
    async def opened(size=(80, 24)):
        chat.build(model=None, window=None)
        async with ChatApp(chat.client).run_test(size=size) as pilot:
            person = Person(pilot)
            await person.until(lambda: "Paste a key" in person.screen and "Looking for" not in person.screen)
            yield person

    return opened


@pytest.fixture
def keyring(monkeypatch):
    held = {}
    fake = SimpleNamespace(
        set_password=lambda service, name, key: held.update({name: key}),
        get_password=lambda service, name: held.get(name),
        delete_password=lambda service, name: held.pop(name),
    )
    monkeypatch.setitem(sys.modules, "keyring", fake)
    return held


async def paste_key(person, key):
    await person.click("Paste a key")
    await person.sees("Whose key")
    await person.press("down", "enter")
    await person.sees("Paste your key for OpenAI")
    await person.paste(key)


async def test_no_number_of_enters_starts_the_download(arrive, monkeypatch, tmp_path):
    monkeypatch.setattr("ctxchat.providers.local.embedded.obstacle", lambda brief=False: "")
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    chosen = []

    async def switch_model(self, choice):
        chosen.append(choice.name)
        raise ChatError("unreachable", "This test downloads nothing.")

    monkeypatch.setattr(Chat, "switch_model", switch_model)
    async with arrive() as person:
        assert all(text in person.screen for text in ("Found no key", "tiny", "726 MB", "❯ Paste a key"))
        await person.keys("end", "enter")
        await person.sees("Download 726 MB?")
        await person.keys("enter", "enter", "escape")
        await person.sees("Run the embedded model")
        assert not chosen
        await person.keys("end", "enter")
        await person.sees("Download 726 MB?")
        await person.keys("right", "enter")
        await person.until(lambda: chosen == ["embedded"])


async def test_the_first_dialog_hides_what_is_behind_it_and_offers_the_demo(arrive):
    async with arrive(size=(120, 40)) as person:
        assert "Welcome to ctxchat" in person.screen
        assert not any(line.split("│")[0].strip(" ╭╮╰╯─") for line in person.screen.split("\n"))
        await person.keys("down", "down", "down")
        person.app.post_message(events.Key("enter", None))
        await person.until(lambda: person.app.demo_wanted)


async def test_without_the_extra_the_screen_says_how_to_get_it(arrive, monkeypatch):
    way = f"Install the extra with: {'/a/long/path ' * 14}last-word"
    monkeypatch.setattr("ctxchat.providers.local.embedded.obstacle", lambda brief=False: way)
    async with arrive(size=(80, 24)) as person:
        assert "Install the extra" in person.screen
        await person.keys("end", "down", "down", "down")
        await person.sees("last-word")
        await person.keys("home")
        await person.press("enter")
        await person.sees("Whose key")


async def test_a_key_in_the_environment_is_offered_first(arrive, monkeypatch, home):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    async with arrive() as person:
        assert "OPENAI_API_KEY" in person.screen and KEY not in person.screen
        await person.press("enter")
        await person.sees("Now talking to openai/")
    assert read_state(home).model.name.startswith("openai/")


async def test_a_local_server_is_found_and_remembered(arrive, server, monkeypatch, home):
    server.pages["/v1/models"] = {"data": [{"id": "text-embedder"}, {"id": "mock"}]}
    monkeypatch.setenv("CTXCHAT_LOCAL_SERVERS", server.origin)
    async with arrive() as person:
        assert "text-embedder" not in person.screen
        await person.press("enter")
        await person.sees("Now talking to openai/mock")
        await person.send("hello")
        await person.sees("Noted.")
    assert read_state(home).model.api_base == server.url


async def test_a_pasted_key_is_masked_kept_private_and_sent(arrive, server, home):
    async with arrive() as person:
        await paste_key(person, KEY)
        assert "•" in person.screen and "pasted-" not in person.screen
        await person.press("enter")
        await person.sees("Now talking to openai/")
        await person.send("/model openai/mock", "hello")
    assert f"Bearer {KEY}" in server.last_request.headers.values()
    assert KEY not in os.environ.values()
    holders = [path for path in home.data.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
    assert holders == [home.data / "keys.json"]
    assert holders[0].stat().st_mode & 0o777 == 0o600


async def test_a_key_goes_to_the_keyring_if_there_is_one_and_can_be_forgotten(arrive, keyring, home):
    async with arrive() as person:
        await paste_key(person, f'export OPENAI_API_KEY="{KEY}"')
        await person.press("enter")
        await person.sees("Now talking to openai/")
        assert keyring == {"OPENAI_API_KEY": KEY} and keys.read("OPENAI_API_KEY") == KEY
        assert KEY not in (home.data / "keys.json").read_text()
        await person.send("/setup forget OPENAI_API_KEY")
    assert not keyring and not keys.places()


async def test_what_is_no_key_is_refused(arrive):
    async with arrive() as person:
        await paste_key(person, "not a key")
        await person.press("enter")
        await person.sees("That is not a key")
    assert not keys.places()


async def test_an_address_is_checked_and_its_models_are_listed(arrive, server):
    server.pages["/v1/models"] = {"data": [{"id": "first"}, {"id": "mock"}]}
    async with arrive() as person:
        await person.click("Give a server's address")
        await person.sees("The server's address")
        await person.enter("no such thing")
        await person.sees("not an http or https address")
        await person.press("ctrl+u")
        await person.enter(server.origin.removeprefix("http://"))
        await person.sees("openai/first")
        await person.press("down", "enter")
        await person.sees(f"Now talking to openai/mock at {server.url}")


async def test_set_up_can_be_put_off_and_opened_again(arrive):
    async with arrive() as person:
        await person.press("escape")
        await person.send("my question")
        assert "/setup finds one" in person.screen and person.draft == "my question"
        await person.press("ctrl+u")
        await person.send("/setup")
        await person.sees("Paste a key")


async def test_a_server_that_wants_a_key_is_given_one_that_goes_nowhere_else(arrive, server):
    server.key = KEY
    server.pages["/v1/models"] = {"data": [{"id": "mock"}]}
    async with arrive() as person:
        await person.click("Give a server's address")
        await person.sees("The server's address")
        await person.enter(server.origin)
        await person.sees("The server wants a key")
        await person.enter("wrong")
        await person.sees("The server refused that key")
        assert not keys.places()
        await person.enter(KEY)
        await person.sees("openai/mock")
        await person.press("enter")
        await person.sees("Now talking to openai/mock")
        await person.send("hello")
        await person.sees("Noted.")
        for elsewhere in (f"{server.origin}/other/v1", f"{server.origin}0/v1", server.url.replace("http:", "https:")):
            assert resolve(ModelSpec("openai/mock", api_base=elsewhere)).key is None
        await person.send(f"/setup forget {server.url.removeprefix('http://')}")
    assert not keys.places()


async def test_a_refused_key_leads_back_to_the_set_up_and_the_message_is_not_lost(arrive, server):
    server.key = KEY
    async with arrive() as person:
        await paste_key(person, "sk-expired-0123456789")
        await person.press("enter")
        await person.sees("Now talking to openai/")
        await person.send("/model openai/mock", "hello")
        await person.sees("❯ Paste a key for OpenAI")
        assert "refused the key in OPENAI_API_KEY" in person.screen
        await person.press("enter")
        await person.sees("Paste your key for OpenAI")
        await person.enter(KEY)
        await person.until(lambda: person.app.screen is person.app.main)
        await person.idle()
        await person.send("/retry")
        await person.sees("Noted.")
    assert server.last_request.model == "mock" and server.last_request.mentions("hello")


async def test_a_refused_key_in_the_environment_cannot_be_pasted_over(arrive, server, monkeypatch):
    server.key = KEY
    monkeypatch.setenv("OPENAI_API_KEY", "sk-expired-0123456789")
    async with arrive() as person:
        await person.press("escape")
        await person.send("/model openai/mock", "hello")
        await person.sees("OPENAI_API_KEY comes before a pasted key")
        assert "Paste a key for" not in person.screen


async def test_a_chatgpt_plan_is_offered_and_a_revoked_sign_in_loses_no_message(arrive, server, plan, monkeypatch):
    pages = []
    monkeypatch.setattr("ctxchat.tui.screens.sign_in.open_page", lambda page, _: pages.append(page))
    async with arrive() as person:
        await person.click("Continue with ChatGPT")
        await person.sees("Go on in your browser")
        unwrapped = re.sub(r"[\s│]", "", person.screen)
        assert "hasnotbeenrunagainstOpenAI" in unwrapped and pages[0] in unwrapped
        plan.browse(pages.pop())
        await person.sees("You are using your ChatGPT plan")
        await person.press("enter")
        await person.sees("Now talking to chatgpt/gpt-6.2-sol")
        plan.disconnect()
        await person.send("hello")
        await person.sees("❯ Continue with ChatGPT")
        await person.press("enter")
        await person.until(lambda: pages)
        plan.browse(pages.pop())
        await person.until(lambda: person.app.screen is person.app.main)
        await person.idle()
        await person.send("/retry")
        await person.sees("Noted.")
        assert "$" not in person.screen and re.search(r"· plan|  plan$", person.screen, re.MULTILINE), person.screen
    assert server.last_request.on_plan and server.last_request.mentions("hello")
