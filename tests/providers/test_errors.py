import pytest

from ctxchat.core.error import ModelError
from ctxchat.core.model import Call, Model, ModelSpec
from ctxchat.providers.catalog.endpoint import require, resolve
from ctxchat.providers.errors.explain import explain
from ctxchat.providers.errors.failure import FailureDetails
from tests.providers.samples import CLAUDE, ROUTES, TOOL, user
from tests.server import Fault, Reply
from tests.server.rules import OVERFLOW

LONG = "one two three " * 500


@pytest.mark.parametrize("wording", OVERFLOW)
@pytest.mark.parametrize("model", ROUTES[:2])
async def test_an_overflow_is_known_in_any_wording(fail, server, model, wording):
    server.window, server.wording = 1200, wording
    error = await fail(model, LONG)
    names_limit = "{window}" in OVERFLOW[wording] or wording == "llama.cpp"
    names_count = ("{tokens}" in OVERFLOW[wording] and wording != "lm_studio") or wording == "llama.cpp"
    assert (error.kind, error.passing) == ("overflow", False)
    assert error.limit == (1200 if names_limit else None)
    assert error.counted == (server.last_request.tokens if names_count else None)


async def test_ollama_refuses_a_long_prompt(fail, server):
    server.window = 1200
    assert (await fail("ollama/test", LONG)).kind == "overflow"


TPM = "Request too large for gpt-4o in organization org-1 on tokens per min (TPM): Limit 30000, Requested 41000."
FAULTS = [
    (429, "", "rate_limit", True),
    (429, "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.", "rate_limit", True),
    (429, "Too many tokens, please wait before trying again.", "rate_limit", True),
    (429, TPM, "quota", False),
    (413, TPM, "quota", False),
    (413, "", "quota", False),
    (429, "insufficient_quota: check your plan and billing details", "auth", False),
    (400, "Your credit balance is too low to access the API.", "auth", False),
    (500, "", "server", True),
    (503, "Loading model", "server", True),
    (504, "upstream timed out", "server", True),
    (529, "Overloaded", "server", True),
    (404, "The model `test` does not exist", "unknown_model", False),
    (400, "Invalid model name passed in model=test", "unknown_model", False),
    (400, "max_tokens is too large: 9000. This model supports at most 4096 completion tokens.", "bad_request", False),
    (400, "messages.0.content.1.image.source: image exceeds 5 MB maximum", "bad_request", False),
    (400, "Invalid 'messages[1].name': string too long", "bad_request", False),
    (400, "temperature must be at most 2", "bad_request", False),
    (400, "The conversation does not fit in this model's memory", "overflow", False),
    (422, "`inputs` tokens + `max_new_tokens` must be <= 4096", "overflow", False),
    (404, "No endpoints found that support tool use.", "no_tools", False),
    (500, "tools param requires --jinja flag", "no_tools", False),
    (400, '"auto" tool choice requires --enable-auto-tool-choice', "no_tools", False),
]


@pytest.mark.parametrize(("status", "message", "kind", "passing"), FAULTS)
async def test_a_fault_is_tried_once_and_taken_for_what_it_is(fail, server, status, message, kind, passing):
    server.respond = lambda _: Fault(status, message)
    for model in ROUTES:
        error = await fail(model, tools=[TOOL])
        assert (error.kind, error.passing) == (kind, passing), model
        assert error.limit is None or kind in ("overflow", "quota")
        assert message.rstrip(".") in error.text
        assert not any(noise in error.text for noise in ("litellm", "Exception", "Error", "{", "b'"))
    assert server.count == len(ROUTES)


@pytest.mark.parametrize("model", [*ROUTES, "azure/test", "hosted_vllm/test"])
async def test_retry_after_is_passed_on(fail, server, model):
    server.script(Fault(429, "slow down", retry_after=7))
    error = await fail(model)
    assert (error.kind, error.retry_after, server.count) == ("rate_limit", 7, 1)


@pytest.mark.parametrize("end", ["drop", "no_finish", "silent"])
@pytest.mark.parametrize("model", ROUTES)
async def test_a_broken_stream_fails_after_giving_its_text(fail, server, model, end):
    server.script(Reply("Hello, wor", end=end))
    deltas = []
    error = await fail(model, on_delta=deltas.append, timeout=0.7 if end == "silent" else None)
    assert (error.kind, error.passing) == ("timeout" if end == "silent" else "broken_stream", True)
    assert "".join(delta.text for delta in deltas) == "Hello, wor"
    assert not any(noise in error.text for noise in ("litellm", "Exception", "Error"))


@pytest.mark.parametrize("model", ROUTES)
async def test_a_server_that_is_down_is_named(fail, dead_address, model):
    error = await fail(model, api_base=dead_address, window=None)
    assert (error.kind, error.passing) == ("unreachable", False)
    assert dead_address in error.text


async def test_a_model_without_tools_says_so(fail, server):
    server.tools = False
    assert (await fail("ollama/test", tools=[TOOL])).kind == "no_tools"


async def test_a_parameter_that_the_model_lacks_is_named(fail, server):
    error = await fail("openai/gpt-5", params={"temperature": 0.2})
    assert (error.kind, server.count) == ("bad_request", 0)
    assert "temperature" in error.text


async def test_a_missing_key_names_its_variable(fail, server):
    error = await fail(api_key_env="WORK_KEY")
    assert (error.kind, server.count) == ("no_key", 0)
    assert "WORK_KEY" in error.text


@pytest.mark.parametrize(
    ("model", "variable"),
    [("gpt-4o", "OPENAI_API_KEY"), (CLAUDE, "ANTHROPIC_API_KEY"), ("claude-sonnet-latest", "ANTHROPIC_API_KEY")],
)
def test_a_hosted_model_lacks_its_usual_key(model, variable):
    endpoint = resolve(ModelSpec(model))
    assert (endpoint.lacks_key, endpoint.variable) == (True, variable)


@pytest.mark.parametrize("provider", ["azure", "litellm_proxy", "hosted_vllm", "lm_studio"])
def test_a_server_of_ones_own_needs_its_address(provider):
    with pytest.raises(ModelError, match=f"{provider.upper()}_API_BASE"):
        require(ModelSpec(f"{provider}/x"))


async def test_a_server_that_wants_a_key_points_to_api_key_env(fail, server):
    server.script(Fault(401, "Unauthorized"))
    error = await fail()
    assert error.kind == "no_key"
    assert "api_key_env" in error.text


async def test_a_refused_key_is_named_but_never_shown(fail, server, monkeypatch):
    monkeypatch.setenv("WORK_KEY", "hunter2-hunter2")
    server.script(Fault(401, "Incorrect API key provided: hunter2-hunter2."))
    error = await fail(api_key_env="WORK_KEY")
    assert error.kind == "auth"
    assert "WORK_KEY" in error.text
    assert "hunter2" not in error.text


async def test_an_unknown_model_gets_a_name_from_its_server(fail, server):
    server.kind, server.windows = "ollama", {"qwen3:8b": 4096}
    server.script(Fault(404, "model 'qwen3:8' not found"))
    error = await fail("ollama/qwen3:8")
    assert "Did you mean qwen3:8b?" in error.text
    assert "ollama pull qwen3:8" in error.text


async def test_an_unknown_provider_gets_a_name_from_the_table(worker, server):
    spec = ModelSpec("gemni/gemini-2.5-pro", api_base=server.url)
    with pytest.raises(ModelError) as caught:
        await worker.complete(Call(Model(spec, 8192, "guess"), [user("hi")], [], 100))
    assert caught.value.kind == "unknown_model"
    assert "gemini/gemini-2.5-pro" in caught.value.text


def explained(spec, found):
    return explain(found, Call(Model(spec, 8192, "guess"), [], [], 100), resolve(spec))


def test_a_misspelt_hosted_model_gets_a_close_name():
    assert (
        f"Did you mean {CLAUDE}" in explained(ModelSpec("anthropic/claude-sonet-4-6"), FailureDetails(status=404)).text
    )


def test_a_distant_server_may_come_back_and_its_password_is_not_shown():
    spec = ModelSpec("openai/x", api_base="https://me:hunter2@box.example/v1")
    error = explained(spec, FailureDetails(f"no route to {spec.api_base}", signs=frozenset({"no_connection"})))
    assert (error.kind, error.passing) == ("unreachable", True)
    assert "https://box.example/v1" in error.text
    assert "hunter2" not in error.text
