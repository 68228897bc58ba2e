"""The listener, the pasted address and the kept tokens, which every sign-in uses."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from ctxchat.core.error import ChatError
from ctxchat.providers.catalog import keys
from ctxchat.signin import tokens
from ctxchat.signin.listener import listening

PAGE = "https://service.invalid/authorize?response_type=code&state=ours"


async def begin(listener):
    visits = asyncio.Queue()
    waiting = asyncio.create_task(listener.send_user_to(PAGE, "ours", visits.put_nowait))
    return waiting, await visits.get()


async def test_only_the_browser_with_our_state_ends_the_wait_and_the_port_is_then_closed():
    async with httpx.AsyncClient(verify=False, trust_env=False) as browser:
        async with listening() as listener:
            assert listener.origin.startswith("http://127.0.0.1:")
            waiting, _ = await begin(listener)
            for stray in ("/favicon.ico", "/back?code=x", "/back?code=x&state=théirs", "/back?error=x&state=theirs"):
                assert (await browser.get(listener.origin + stray)).status_code == 400
            assert not waiting.done()
            page = await browser.get(f"{listener.origin}/back?code=a%2Bb&state=ours")
            assert "go back to ctxchat" in page.text
            assert (await waiting).parameters["code"] == "a+b"
        with pytest.raises(httpx.ConnectError):
            await browser.get(listener.origin)


@pytest.mark.parametrize("start", [" 'http://127.0.0.1:1", "127.0.0.1:1"])
async def test_a_wrong_paste_is_explained_and_the_right_one_still_counts(start):
    async with listening() as listener:
        waiting, visit = await begin(listener)
        for wrong, why in (
            (PAGE, "not the final"),
            ("http://[", "not the final"),
            ("/back?code=c&state=ou", "cut short"),
        ):
            with pytest.raises(ChatError, match=why):
                visit.paste(wrong)
        visit.paste(f"{start}/back?code=c&sta\n  te=ours\r\n")
        assert (await waiting).address == f"{listener.origin}/back?code=c&state=ours"


async def test_a_refusal_is_told_in_the_services_words():
    async with listening() as listener:
        waiting, visit = await begin(listener)
        visit.paste("/back?error=access_denied&error_description=Ask+your+admin&state=ours")
        with pytest.raises(ChatError, match="declined: Ask your admin"):
            await waiting


def test_of_several_that_refresh_at_once_one_spends_the_token_and_all_get_its_successor(home):
    keys.keep_in(home.data)
    tokens.update("service", lambda _: "stale")
    spent = []
    together = threading.Barrier(4)

    def refresh(kept):
        if kept == "stale":
            spent.append(kept)
            tokens.update("other", lambda _: "untouched")  # this takes a while, as a request would
        return "fresh"

    def instance(_):
        together.wait()
        return tokens.update("service", refresh)

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(instance, range(4))) == {"fresh"}
    assert spent == ["stale"]
    assert not keys.places()
    assert sys.platform == "win32" or tokens.token_file().stat().st_mode & 0o777 == 0o600
    tokens.update("service", lambda _: None)
    assert tokens.token_file().read_text() == '{"other":"untouched"}'


def test_a_renewed_token_outlasts_a_kill_during_the_search_for_a_keyring(home, monkeypatch):
    def die(*_):
        raise SystemExit

    keys.keep_in(home.data)
    tokens.update("service", lambda _: "spent")
    monkeypatch.setattr("keyring.set_password", die)
    with pytest.raises(SystemExit):
        tokens.update("service", lambda _: "renewed")
    assert tokens.read("service") == "renewed"
