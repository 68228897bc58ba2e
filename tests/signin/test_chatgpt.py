"""A ChatGPT plan, from the user's side. `tests/conformance` holds a whole conversation on one."""

import asyncio
import json
import os
import re
from contextlib import closing
from pathlib import Path

import pytest

from ctxchat.core.entry import Assistant
from ctxchat.core.error import ChatError
from ctxchat.core.event import Failed
from ctxchat.core.model import Call, Model, ModelSpec
from ctxchat.providers.catalog.chatgpt_plan import offered_models
from ctxchat.providers.litellm import warm
from ctxchat.providers.litellm.client import Worker
from ctxchat.signin.chatgpt import account, records
from ctxchat.signin.chatgpt.access import access_token
from tests.harness import filler, summarise
from tests.server import Fault, Reply
from tests.server.plan import PLAN_SCOPE, SCOPES, SECRET, Page

MODEL = "chatgpt/gpt-6.2-sol"
LIMIT = "subscription_sharing_usage_limit_exceeded"


@pytest.fixture
async def on_plan(chat, plan):
    await plan.sign_in()
    return await chat.open("-m", MODEL, model=None, window=None, context__background="false")


def test_login_use_and_logout(shell, server, plan, home):
    unsigned = shell("run", "-m", MODEL, "hello")
    assert unsigned.status == 1 and "`ctxchat login chatgpt`" in unsigned.err and not plan.visits

    login = shell("login", "chatgpt")
    assert "has not been run against OpenAI" in login.err and "Signed in as user@example.com" in login.out
    listed = shell("models", "chatgpt/", "--json").json
    on_offer = {each["name"]: each["window"] for each in listed if each["name"].startswith("chatgpt/")}
    assert on_offer == {MODEL: 272_000, "chatgpt/gpt-6-luna": None}
    assert "The ChatGPT plan of user@example.com lists gpt-6.2-sol" in shell("doctor", "-m", MODEL).out

    server.script('{"port": 8443}')
    schema = shell.file("schema.json", json.dumps({"type": "object", "properties": {"port": {"type": "integer"}}}))
    done = shell("run", "-m", MODEL, "--schema", schema, "--json", "Which port?")
    assert done.status == 0 and server.last_request.body["text"]["format"]["type"] == "json_schema"
    assert [(each["cost"], each["price_source"]) for each in done.of("usage")] == [(None, "plan")]
    assert server.last_request.on_plan  # though OPENAI_API_BASE names another address
    holders = [path for path in home.data.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]
    assert [(path.name, path.stat().st_mode & 0o777) for path in holders] == [("sign-ins.json", 0o600)]

    assert "OpenAI has revoked" in shell("logout", "chatgpt").out
    assert not plan.refresh_tokens and SECRET not in holders[0].read_text()
    assert "were not signed in" in shell("logout", "chatgpt").out

    assert shell("login", "chatgpt").status == 0
    plan.user = "other"
    assert "--another-account" in shell("login", "chatgpt").err
    assert "other@example.com" in shell("login", "chatgpt", "--another-account").out
    assert list(plan.refresh_tokens.values()) == ["oaiapp_2"]
    new = "dynamic_agent_client"
    assert [visit["client_id"] for visit in plan.visits] == [new, "oaiapp_1", "oaiapp_1", new]
    assert len({visit["ext_agent_host_id"] for visit in plan.visits}) == 1


async def test_a_sign_in_that_fails_a_check_keeps_no_token(plan):
    async def fails(words, **changes):
        usual = {name: getattr(plan, name) for name in changes}
        vars(plan).update(changes)
        with pytest.raises(ChatError, match=words):
            await plan.sign_in()
        vars(plan).update(usual)
        assert not records.is_signed_in()

    await fails("did not finish registering", returned={"client_id": None})
    await fails("declined", returned={"code": None, "error": "access_denied"})
    await fails("refused the sign-in: invalid_grant", returned={"code": "old"})
    registered = len(plan.clients)
    await fails("another registration", returned={"client_id": "oaiapp_1"})
    for claim, value in {"iss": "other", "aud": "other", "nonce": "other", "exp": 1}.items():
        await fails("ID token is not valid", claims={claim: value})
    await fails("ID token is not valid", signer="someone else")
    await fails("cannot be used", faults={"openid-configuration": [Page(200, {"jwks_uri": f"{plan.api}/keys"})]})
    await fails("not allowed to use the plan", scopes=SCOPES - {PLAN_SCOPE})
    await plan.sign_in()
    await plan.sign_in()
    assert [visit.get("prompt") for visit in plan.visits[-3:]] == [None, "consent", None]
    assert len(plan.clients) == registered


async def test_programs_that_refresh_at_once_share_one_new_token(plan):
    plan.lifetime = 1
    await plan.sign_in()
    plan.lifetime = 3600
    tokens = await asyncio.gather(*(asyncio.to_thread(access_token) for _ in range(4)))
    assert plan.refreshes == 1 and len(set(tokens)) == 1 and tokens[0] in plan.access_tokens


async def test_a_revocation_that_fails_is_tried_again_and_then_told(plan, monkeypatch):
    monkeypatch.setattr(account, "_REVOCATION_PAUSES", (0, 0))
    for failures, words in ((1, "has revoked"), (2, "did not confirm")):
        await plan.sign_in()
        plan.faults["revoke"] = [Page(503)] * failures
        assert words in account.sign_out()
        assert not records.is_signed_in()


async def test_side_requests_and_sub_agents_keep_to_the_route(on_plan, server):
    chat = on_plan
    await chat.send("/effort low", "The port is 8443.", "/effort high", "/btw which port?")
    server.script(Reply(calls=[("delegate", {"task": "List the files."})]), Reply(calls=[("list_files", {})]))
    await chat.send("Look around.", *filler(3), "/compact keep:0", "/cost")
    assert (chat.errors, server.refused) == ("", [])
    for purpose in ("chat", "aside", "delegate", "summary"):
        assert re.search(rf"{purpose} with {MODEL}: .* on your ChatGPT plan", chat.notices)
    assert "$" not in chat.notices and "chatgpt.com/settings/usage" in chat.notices
    assert (chat.client.gauge().window, chat.client.gauge().window_source) == (272_000, "server")


async def test_the_limit_is_named_and_another_model_goes_on(on_plan, server):
    chat = on_plan
    server.script(Fault(429, "Limit reached.", retry_after=3 * 3600, fields={"code": LIMIT}))
    await chat.send("first question")
    assert all(words in chat.errors for words in ("plan has reached its usage limit", "ends in 3 h", "req_plan"))
    server.script(Reply("Half an ans", fails_with=LIMIT))
    await chat.send("second question")
    assert [each.kind for each in chat.of(Failed)] == ["plan_limit"] * 2 and server.count == 2
    assert "ends in" not in chat.of(Failed)[-1].text and chat.logged(Assistant)[-1].text == "Half an ans"

    server.script(Reply(fails_with="subscription_sharing_usage_unavailable"), "There it is.")
    await chat.send("third question")
    assert (chat.outcome, server.count) == ("done", 4)
    await chat.send(f"/model openai/mock api_base:{server.url}", "fourth question", "/cost")
    assert chat.last.mentions("first question", "fourth question") and SECRET not in str(chat.last.headers)
    assert "1 unpriced and 2 on your ChatGPT plan" in chat.notices


async def test_the_limit_costs_no_history_when_the_window_is_full(on_plan, server):
    chat = on_plan
    await chat.send(*filler(10, words=400), f"/model {MODEL} window:5000")
    server.respond = lambda request: Fault(429, "Limit reached.", fields={"code": LIMIT})
    await chat.send("Go on.")
    assert (chat.of(Failed)[-1].kind, chat.compactions) == ("plan_limit", []) and chat.summary_requests
    server.respond = summarise
    await chat.send("/retry")
    assert chat.outcome == "done" and chat.compactions[-1].summary.records


async def test_only_a_sign_in_that_has_ended_asks_for_another(on_plan, server, plan):
    chat = on_plan
    plan.access_tokens.clear()
    plan.faults["token"] = [Page(503)]
    await chat.send("one")
    assert (chat.outcome, plan.refreshes) == ("done", 1)

    for fault in (
        Fault(403, "No.", fields={"code": "subscription_sharing_user_not_eligible"}),
        Fault(400, "No.", fields={"code": "subscription_sharing_unsupported_capability", "param": "model"}),
    ):
        server.script(fault)
        await chat.send("two")
    assert [(each.kind, each.wanted_key) for each in chat.of(Failed)] == [("auth", ""), ("unknown_model", "")]
    assert (server.count, plan.refreshes) == (3, 1)

    plan.disconnect()
    await chat.send("Is this kept?")
    assert "expired or was revoked" in chat.errors and "Your message is saved" in chat.notices
    assert not records.is_signed_in()
    await plan.sign_in()
    await chat.send("/retry")
    assert chat.outcome == "done" and chat.last.mentions("Is this kept?")


async def test_no_setting_takes_the_token_elsewhere_or_reaches_litellms_sign_in(plan, server, worker):
    await plan.sign_in()

    async def refusal(name, **settings):
        model = Model(ModelSpec(name, **settings), 8192, "guess")
        with pytest.raises(ChatError) as refused:
            await worker.complete(Call(model, [{"role": "user", "content": "hi"}], [], 100))
        return refused.value.text

    assert "takes no api_base" in await refusal(MODEL, api_base=server.url)
    for name, value in {"base_url": server.url, "fallbacks": [{"api_base": server.url}], "temperature": 1}.items():
        assert f"takes no {name}" in await refusal(MODEL, params={name: value})
    with pytest.raises(ChatError, match="makes no embeddings"):
        await worker.embed(ModelSpec("chatgpt/text-embedding-3-small"), ["hi"])
    by_params = await refusal("openai/gpt-5.5", api_base=server.url, params={"custom_llm_provider": "chatgpt"})
    assert "does not use litellm's ChatGPT sign-in" in by_params
    assert not server.requests and not server.embedder.requests


async def test_a_proxy_of_an_unknown_kind_is_named_as_the_cause(on_plan, server, monkeypatch):
    monkeypatch.setenv("all_proxy", server.origin.replace("http://", "socks://"))  # as GNOME sets it
    monkeypatch.setenv("no_proxy", "")
    for ask in (offered_models, lambda: access_token(refused=access_token())):
        with pytest.raises(ChatError, match="ALL_PROXY"):
            await asyncio.to_thread(ask)
    assert records.is_signed_in()


def has_in_memory(pid, text):
    regions = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    with Path(f"/proc/{pid}/mem").open("rb", buffering=0) as memory:
        for addresses, rights, *_ in regions:
            start, end = (int(each, 16) for each in addresses.split("-"))
            if rights.startswith("rw") and text.encode() in os.pread(memory.fileno(), end - start, start):
                return True
    return False


@pytest.mark.skipif(not warm.SUPPORTED, reason="a worker lingers only on Linux")
async def test_a_token_reaches_the_fork_and_never_the_process_that_stays_warm(chat, plan, home, warm_worker):
    await plan.sign_in()
    with closing(Worker(None, (home.workers, float(os.environ["CTXCHAT_WORKER__LINGER"])))) as fork:
        chat.worker = fork
        await chat.open("-m", MODEL, model=None, window=None, context__background="false")
        await chat.send("hello")
        assert chat.last.on_plan
        parent = int(Path(f"/proc/{fork.pid}/stat").read_text().rpartition(")")[2].split()[1])
        assert parent in [each.pid for each in warm.states(home.workers)]
        assert has_in_memory(fork.pid, SECRET)
        assert not has_in_memory(parent, SECRET)
