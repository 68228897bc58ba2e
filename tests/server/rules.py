"""The reasons for a 400 that protocols share. `flaws` holds everyone to the strictest, as a proxy may lead there."""

import hashlib
import json
import re
import secrets
from collections.abc import Iterator, Mapping, Set

from tests.server.binding import setting_flaws
from tests.server.request import Request, compactions_of, parts_of

# https://docs.aws.amazon.com/bedrock/latest/APIReference/API_runtime_ToolUseBlock.html
TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

OVERFLOW = {
    "openai": "This model's maximum context length is {window} tokens. However, you requested {total} tokens "
    "({tokens} in the messages, {reply} in the completion). Please reduce the length of the messages or completion.",
    "openai_configured": "Input tokens exceed the configured limit of {window} tokens. "
    "Your messages resulted in {tokens} tokens.",
    "openai_new": "Your input exceeds the context window of this model. Please adjust your input and try again.",
    "anthropic": "prompt is too long: {tokens} tokens > {window} maximum",
    "anthropic_reply": "input length and `max_tokens` exceed context limit: {tokens} + {reply} > {window}, "
    "decrease input length or `max_tokens` and try again",
    "gemini": "The input token count ({tokens}) exceeds the maximum number of tokens allowed ({window}).",
    "bedrock": "Input is too long for requested model.",
    "mistral": "Prompt contains {tokens} tokens and 0 draft tokens, "
    "too large for model with {window} maximum context length",
    "groq": "Please reduce the length of the messages or completion.",
    "openrouter": "This endpoint's maximum context length is {window} tokens. However, you requested about {total} "
    "tokens ({tokens} of text input, {reply} in the output).",
    "deepseek": "This model's maximum context length is {window} tokens. However, you requested {total} tokens "
    "({tokens} in the messages, {reply} in the completion).",
    "vllm": "You passed {tokens} input tokens and requested {reply} output tokens. "
    "However, the model's context length is only {window} tokens.",
    "llama.cpp": "the request exceeds the available context size, try increasing it",
    "lm_studio": "The number of tokens to keep from the initial prompt is greater than the context length "
    "(n_keep: {tokens} >= n_ctx: {window}).",
    "ollama": "the input length exceeds the context length",
    "unfamiliar": "Too many tokens were given in the prompt for this deployment.",
}


def overflow(request: Request, window: int, wording: str) -> tuple[str, dict]:
    """The message, and the other fields of the error's body."""
    if wording == "anthropic" and request.tokens <= window:
        wording = "anthropic_reply"
    reply = request.max_tokens or 0
    text = OVERFLOW[wording].format(window=window, tokens=request.tokens, reply=reply, total=request.tokens + reply)
    if wording == "llama.cpp":
        return text, {"type": "exceed_context_size_error", "n_prompt_tokens": request.tokens, "n_ctx": window}
    return text, {"code": "context_length_exceeded"} if wording in ("openai", "openai_new", "groq") else {}


class Notary:
    """Signs blocks for one model each, and remembers which calls came with thinking."""

    def __init__(self, secret: str = "") -> None:
        self._secret = secret or secrets.token_hex()
        self.thought_before: set[tuple[str, str]] = set()
        self.reasoned: set[str] = set()  # models that have sent reasoning
        self.stored: set[str] = set()  # ids of the reasoning items that the server was let keep
        self.phases: dict[tuple[str, str], set[str]] = {}  # that a model's text was labelled with
        self.authors: dict[str, set[str]] = {}  # the models that have written a text

    def sign(self, model: str, text: str, bond: str = "") -> str:
        seal = hashlib.sha256(json.dumps([self._secret, model, text, bond]).encode()).hexdigest()
        return f"{bond}.{seal}" if bond else seal

    def signed(self, model: str, block: dict) -> bool:
        signature = block.get("signature") or ""
        return signature == self.sign(model, block.get("thinking", block.get("content")), signature.rpartition(".")[0])


def flaws(request: Request) -> Iterator[str]:
    # https://github.com/anthropics/claude-code/issues/3277
    if re.search("[\ud800-\udfff]", json.dumps(request.body, ensure_ascii=False)):
        yield "the request holds a lone surrogate"
    # https://github.com/tailcallhq/forgecode/issues/892
    if len(set(request.tools)) < len(request.tools) or not all(map(TOOL_NAME.fullmatch, request.tools)):
        yield f"tool names must be unique and match {TOOL_NAME.pattern}"
    yield from _order(request)
    yield from _calls(request.messages)
    yield from _content(request.messages)
    yield from setting_flaws(request)


def cache_marks(body: dict) -> Iterator[str]:
    """https://github.com/continuedev/continue/pull/6937"""
    holders = [*(body.get("tools") or ()), *parts_of({"content": body.get("system")})]
    for message in body["messages"]:
        for part in parts_of(message):
            holders += [part, *parts_of(part)]
        holders.append(message)
    if sum("cache_control" in holder for holder in holders) > 4:
        yield "more than four blocks have cache_control"


def call_ids(request: Request, pattern: str) -> Iterator[str]:
    for at, message in enumerate(request.messages):
        for call in message.get("tool_calls") or ():
            if not re.fullmatch(pattern, call.get("id") or ""):
                yield f"messages[{at}] has a call id that does not match {pattern}"


def unknown_keys(request: Request, known: Mapping[str, Set[str]]) -> Iterator[str]:
    """`known` is by role."""
    for at, message in enumerate(request.body["messages"]):
        if message.get("role") not in known:
            yield f"messages[{at}] has an unknown role"
        elif unknown := message.keys() - known[message["role"]]:
            yield f"messages[{at}] has unknown keys: {', '.join(sorted(unknown))}"


def _order(request: Request) -> Iterator[str]:
    """Gemma's and Mistral's templates: https://github.com/suitenumerique/conversations/issues/197"""
    roles = [message["role"] for message in request.messages]
    if "system" in roles[1:]:
        yield "a system message must come first"
    first = next((message for message in request.messages if message["role"] != "system"), None)
    if first is None or (first["role"] != "user" and not compactions_of(first)):
        yield "the first message after the system prompt must be from the user"


def _calls(messages: list[dict]) -> Iterator[str]:
    """https://platform.claude.com/docs/en/agents-and-tools/tool-use/handle-tool-calls"""
    seen, waiting = set(), set()
    for at, message in enumerate(messages):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                yield f"messages[{at}] is a result without its call: {message.get('tool_call_id')}"
            waiting.discard(message.get("tool_call_id"))
            continue
        if waiting:
            break
        if message.get("tool_calls") == []:  # https://github.com/openai/openai-node/pull/1341
            yield f"messages[{at}] has an empty list of tool calls"
        for call in message.get("tool_calls") or ():
            if not call.get("id") or call["id"] in seen:
                yield f"messages[{at}] has a missing or duplicate call id: {call.get('id')}"
            if not TOOL_NAME.fullmatch(call["function"]["name"]):
                yield f"messages[{at}] calls a name that does not match {TOOL_NAME.pattern}"
            # https://github.com/anthropics/claude-code/issues/6696
            if not _is_object(call["function"].get("arguments")):
                yield f"messages[{at}] has arguments that are not a JSON object"
            seen.add(call["id"])
            waiting.add(call["id"])
    if waiting:
        yield f"a call is not directly followed by its result: {', '.join(sorted(waiting))}"


def _is_object(arguments: object) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (TypeError, ValueError):
        return False


def _content(messages: list[dict]) -> Iterator[str]:
    for at, message in enumerate(messages):
        parts = parts_of(message)
        blank = not parts or any(part["type"] == "text" and not part["text"].strip() for part in parts)
        # https://github.com/NousResearch/hermes-agent/issues/55092
        if blank and not (message.get("tool_calls") or compactions_of(message)):
            yield f"messages[{at}] has empty content"
        # https://github.com/anthropics/claude-code/issues/835
        if any(part["type"] == "image_url" and part["image_url"]["url"].endswith(",") for part in parts):
            yield f"messages[{at}] has an image of zero bytes"


def signatures(request: Request, notary: Notary) -> Iterator[str]:
    """https://docs.anthropic.com/claude/docs/build-with-claude/extended-thinking"""
    messages = request.messages
    # Text that shares a message with tool results does not close the turn.
    asked = [
        at for at, m in enumerate(messages) if m["role"] == "user" and (not at or messages[at - 1]["role"] != "tool")
    ]
    for at, message in enumerate(messages):
        thoughts = message.get("thinking_blocks", [])
        for block in [*thoughts, *compactions_of(message)]:
            if not notary.signed(request.model, block):
                yield f"messages[{at}] has an invalid signature in a {block['type']} block"
        thought = any((request.model, call["id"]) in notary.thought_before for call in message.get("tool_calls", ()))
        if thought and not thoughts and not request.binds and at > max(asked, default=-1):
            yield f"messages[{at}] lacks its thinking block in an open tool turn"
