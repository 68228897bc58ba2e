"""Refusals that the agent can repair, in their providers' words."""

import pytest

from tests.providers.samples import TOOL, user

SYSTEM = {"role": "system", "content": "Be brief."}
CALL = {"id": "a", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
LOOP = [
    SYSTEM,
    user("hi"),
    {"role": "assistant", "content": None, "tool_calls": [CALL], "reasoning_content": "Hm."},
    {"role": "tool", "tool_call_id": "a", "content": "done"},
]
JINJA = "\n------------\nWhile executing CallExpression at line 19, column 27 in source:\n...\nError: Jinja Exception: "
ALTERNATE = JINJA + "Conversation roles must alternate user/assistant/user/assistant/..."


@pytest.mark.parametrize(
    ("status", "words", "history", "kind"),
    [
        (500, ALTERNATE, LOOP, "no_tools"),
        (500, ALTERNATE, LOOP[:2], "no_system"),
        (500, ALTERNATE, [SYSTEM, user("a"), user("b")], "bad_request"),
        (400, "Only user and assistant roles are supported!", LOOP, "no_tools"),
        (500, JINJA + "This model only supports single tool-calls at once!", LOOP, "one_call"),
        (400, "System role not supported", LOOP, "no_system"),
        (400, "'messages.2' : property 'reasoning_content' is unsupported", LOOP, "no_reasoning"),
        (400, "Unsupported parameter: reasoning", LOOP, "bad_request"),
        (400, "The `reasoning_content` in the thinking mode must be passed back to the API.", LOOP, "bad_request"),
        (500, "error parsing tool call: raw='the prompt is too long'", LOOP, "bad_call"),
        (500, "Failed to parse input at pos 13: <tool_call>", LOOP, "bad_call"),
        (424, "Model produced invalid sequence as part of ToolUse.", LOOP, "bad_call"),
    ],
)
async def test_a_refusal_of_form_is_known(fail, raw, status, words, history, kind):
    raw.json({"error": {"code": status, "message": words}}, status)
    for model in ("openai/test", "hosted_vllm/test"):
        error = await fail(model, history, tools=[TOOL], **raw.at)
        assert (error.kind, error.passing) == (kind, kind == "bad_call")
        assert words.removeprefix(JINJA).rstrip(".") in error.text
        assert "CallExpression" not in error.text


@pytest.mark.parametrize(("model", "status"), [("groq/test", 413), ("openai/test", 429)])
async def test_a_quota_gives_its_figures_and_advice_that_can_help(fail, raw, model, status):
    words = "Request too large for model `m` on tokens per minute (TPM): Limit 8000, Requested 17037, please reduce"
    raw.json({"error": {"message": words, "code": "rate_limit_exceeded"}}, status)
    for history, room, compact in [("hi", 16_000, False), ("hi", 100, False), (LOOP, 16_000, False), (LOOP, 100, True)]:
        error = await fail(model, history, max_tokens=room, **raw.at)
        assert (error.kind, error.limit, error.counted, "/compact" in error.text) == ("quota", 8000, 17037, compact)


@pytest.mark.parametrize(("figure", "kind", "limit"), [(3991, "unaffordable", 3991), (0, "auth", None)])
async def test_low_credit_names_the_reply_that_it_covers(fail, raw, figure, kind, limit):
    words = f"This request requires more credits. You requested up to 16000 tokens, but can only afford {figure}."
    raw.json({"error": {"message": words, "code": 402}}, 402)
    error = await fail("openrouter/test", **raw.at)
    assert (error.kind, error.limit, error.passing) == (kind, limit, False)


@pytest.mark.parametrize("model", ["gemini/gemini-2.5-flash", "openai/test"])
@pytest.mark.parametrize(("period", "wait"), [("Minute", 41), ("Day", None)])
async def test_gemini_says_how_long_to_wait_and_a_daily_quota_is_final(fail, raw, model, period, wait):
    details = [{"violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]}, {"retryDelay": "41s"}]
    words = "You exceeded your current quota, please check your plan and billing details."
    raw.json({"error": {"code": 429, "message": words, "status": "RESOURCE_EXHAUSTED", "details": details}}, 429)
    error = await fail(model, **raw.at)
    assert (error.kind, error.passing, error.retry_after) == ("rate_limit", bool(wait), wait)


@pytest.mark.parametrize(("asked", "prompt"), [("8050 tokens.", 5050), ("7000 output tokens.", None)])
async def test_the_prompts_size_is_a_stated_total_less_the_replys_room(fail, raw, asked, prompt):
    raw.json({"error": {"message": f"The maximum context length is 8000 tokens. However, you requested {asked}"}}, 400)
    error = await fail(max_tokens=3000, **raw.at)
    assert (error.kind, error.limit, error.counted) == ("overflow", 8000, prompt)
