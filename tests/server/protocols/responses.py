"""OpenAI's Responses."""

import itertools
import secrets
from collections.abc import Iterator

from tests.server import plan_route, prefix, rules, wire
from tests.server.protocols import openai
from tests.server.request import Request, content_of, parts_of
from tests.server.rules import Notary
from tests.server.script import Reply
from tests.server.wire import TEXT_SENT, Answer

ROUTE = r"/responses$"
STREAM_TYPE, WORDING, error = "text/event-stream", "openai_new", openai.error
INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}


def read(path: str, headers: dict[str, str], body: dict) -> Request:
    messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    for item in body["input"]:
        _add(messages, item)
    model, tools, limit = body.get("model", ""), body.get("tools") or [], body.get("max_output_tokens")
    tools = [member for tool in tools for member in tool.get("tools", [tool])]
    return Request("responses", path, headers, body, model, messages, tools, limit, bool(body.get("stream")))


def _add(messages: list[dict], item: dict) -> None:
    """The items of one reply become one message."""
    kind = item.get("type", "message")
    if kind == "configuration_update":
        return
    if kind == "function_call_output":
        messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _content(item["output"])})
        return
    if not _is_reply(item):
        messages.append({"role": item["role"].replace("developer", "system"), "content": _content(item["content"])})
        return
    if not messages or messages[-1]["role"] != "assistant":
        messages.append({"role": "assistant", "content": None})
    reply = messages[-1]
    if kind == "reasoning":
        reply.setdefault("reasoning_items", []).append(item)
    elif kind == "function_call":
        function = {"name": item["name"], "arguments": item["arguments"]}
        reply.setdefault("tool_calls", []).append({"id": item["call_id"], "type": "function", "function": function})
    else:
        reply["content"] = content_of([*parts_of(reply), *parts_of({"content": _content(item["content"])})])


def _is_reply(item: dict) -> bool:
    return item.get("type") in ("reasoning", "function_call") or item.get("role") == "assistant"


def _content(content: str | list[dict]) -> str | list[dict] | None:
    parts = [
        {"type": "image_url", "image_url": {"url": part["image_url"]}}
        if part["type"] == "input_image"
        else {"type": "text", "text": part["text"]}
        for part in parts_of({"content": content})
    ]
    return content_of(parts)


def flaws(request: Request, notary: Notary) -> Iterator[str]:
    if request.on_plan:
        yield from plan_route.flaws(request.body)
    for item, following in itertools.pairwise([*request.body["input"], {}]):
        if item.get("type") != "reasoning":
            continue
        name, sealed = item.get("id"), item.get("encrypted_content")
        # https://github.com/vercel/ai/issues/7543
        if not sealed and name not in notary.stored:
            yield f"Item with id '{name}' not found. Items are not persisted when `store` is set to false."
        # https://github.com/openai/codex/issues/17541
        if sealed and not notary.signed(request.model, {"signature": sealed, "content": ""}):
            yield f"The encrypted content for item {name} could not be verified."
        # https://github.com/vercel/ai/issues/7099
        if not _is_reply(following):
            yield f"Item '{name}' of type 'reasoning' was provided without its required following item."
    # https://developers.openai.com/api/docs/guides/function-calling#strict-mode
    for tool in request.definitions:
        schema = tool.get("parameters") or {}
        optional = schema.get("properties", {}).keys() - set(schema.get("required", ()))
        if tool.get("strict") and (optional or schema.get("additionalProperties") is not False):
            yield f"the strict tool {tool['name']} must require all its properties and allow no others"
    # https://github.com/AnswerDotAI/fastllm/issues/45
    yield from rules.call_ids(request, r".{1,64}")
    yield from _update_flaws(request)
    yield from _phase_flaws(request, notary)
    # https://developers.openai.com/api/reference/resources/responses/methods/create
    if len(request.body.get("prompt_cache_key", "")) > 64:
        yield "Invalid 'prompt_cache_key': string too long."


def _update_flaws(request: Request) -> Iterator[str]:
    """https://developers.openai.com/api/docs/guides/reasoning#change-reasoning-mid-conversation"""
    for item, following in itertools.pairwise([*request.body["input"], {}]):
        if item.get("type") != "configuration_update":
            continue
        if prefix.version(request.model) < (6, 0) or (request.body.get("reasoning") or {}).get("mode") == "pro":
            yield "The 'configuration_update' item type is not supported with this model."
        if following.get("type") == "configuration_update":
            yield "Two updates may not be next to each other."
        if item["reasoning"].get("effort") not in ("none", "minimal", "low", "medium", "high", "xhigh", "max"):
            yield "An update must name an effort."


def _phase_flaws(request: Request, notary: Notary) -> Iterator[str]:
    """OpenAI only answers worse without it: https://developers.openai.com/api/docs/guides/reasoning#phase-parameter"""
    for item in request.body["input"]:
        if item.get("role") == "assistant":
            text = _content(item["content"])
            given = notary.phases.get((request.model, text))
            may_be_another_models = "phase" not in item and len(notary.authors.get(text, ())) > 1
            if given and item.get("phase") not in given and not may_be_another_models:
                yield "an assistant message came back without its phase"
        elif "phase" in item:
            yield "only an assistant message has a phase"


def _phase(request: Request, reply: Reply) -> dict:
    if prefix.version(request.model) < (5, 3):
        return {}
    return {"phase": "commentary" if reply.calls else "final_answer"}


def shows_reasoning(request: Request) -> bool:
    """https://developers.openai.com/api/docs/guides/reasoning#reasoning-summaries. Grok shows it unasked."""
    return "grok" in request.model or bool((request.body.get("reasoning") or {}).get("summary"))


def sign(request: Request, reply: Reply, notary: Notary) -> str | None:
    """The reasoning item's id, its prefix and a seal, with dots between them."""
    notary.phases.setdefault((request.model, reply.text), set()).update(_phase(request, reply).values())
    if not (reply.reasoning or reply.signed):
        return None
    name = f"rs_{secrets.token_hex(8)}"
    if request.body.get("store") is not False:
        notary.stored.add(name)
    return notary.sign(request.model, "", f"{name}.{prefix.bond(request)}")


def whole(answer: Answer) -> dict:
    reply, body, output = answer.reply, answer.request.body, []
    if answer.signature:
        summary = [{"type": "summary_text", "text": reply.reasoning}] if reply.reasoning else []
        sealed = answer.signature if "reasoning.encrypted_content" in (body.get("include") or ()) else None
        name = answer.signature.partition(".")[0]
        output.append({"type": "reasoning", "id": name, "summary": summary, "encrypted_content": sealed})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content}
            | _phase(answer.request, reply)
        )
    for call_id, name, arguments in answer.calls:
        call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "status": "completed"}
        output.append(call | {"name": name, "arguments": arguments} | plan_route.namespace_of(name, body))
    response = {"id": "resp_1", "object": "response", "created_at": 1, "model": answer.request.model, "output": output}
    if reason := INCOMPLETE.get(answer.finish):
        response |= {"status": "incomplete", "incomplete_details": {"reason": reason}}
    if answer.prompt_tokens is not None:
        response["usage"] = {
            "input_tokens": answer.prompt_tokens,
            "input_tokens_details": {"cached_tokens": answer.cached},
            "output_tokens": answer.output_tokens,
            "total_tokens": answer.prompt_tokens + answer.output_tokens,
        }
    return {"status": "completed"} | response


def stream(answer: Answer) -> Iterator[str]:
    response, numbers = whole(answer), itertools.count()

    def event(kind: str, **fields: object) -> str:
        return wire.event(f"response.{kind}", sequence_number=next(numbers), **fields)

    def item(index: int, full: dict) -> Iterator[str]:
        kind, text, empty, place = {
            "reasoning": ("reasoning_summary_text", answer.reply.reasoning, {"summary": []}, {"summary_index": 0}),
            "message": ("output_text", answer.reply.text, {"content": []}, {"content_index": 0}),
            "function_call": ("function_call_arguments", full.get("arguments"), {"arguments": ""}, {}),
        }[full["type"]]
        yield event("output_item.added", output_index=index, item=full | empty)
        for piece in wire.pieces(text):
            yield event(f"{kind}.delta", item_id=full["id"], output_index=index, delta=piece, **place)
        yield event("output_item.done", output_index=index, item=full)

    yield event("created", response=response | {"status": "in_progress", "output": [], "usage": None})
    items, spoken = list(enumerate(response["output"])), len(response["output"]) - len(answer.calls)
    for each in items[:spoken]:
        yield from item(*each)
    yield TEXT_SENT
    if code := answer.reply.fails_with:
        failure = {"status": "failed", "output": [], "usage": None, "error": {"code": code, "message": "It failed."}}
        yield event("failed", response=response | failure)
        return
    for each in items[spoken:]:
        yield from item(*each)
    if answer.request.on_plan:  # OpenAI's pages do not say so, but several clients' notes do
        response["output"] = []
    if answer.reply.end == "clean":
        yield event(response["status"], response=response)
