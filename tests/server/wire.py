"""Writes an answer in each protocol, whole or as a stream."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

from tests.server.request import Protocol, Request
from tests.server.script import Reply

TEXT_SENT = ""  # yielded by a stream where a reply may be held or broken off
STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}


@dataclass(frozen=True)
class Answer:
    request: Request
    reply: Reply
    calls: list[tuple[str, str, str]]  # id, name, arguments
    signature: str | None
    prompt_tokens: int | None  # None sends no usage
    output_tokens: int

    @property
    def finish(self) -> str:
        return self.reply.finish or ("tool_calls" if self.calls else "stop")

    @property
    def cached(self) -> int:
        return self.request.cached if self.prompt_tokens == self.request.tokens else 0

    @property
    def compacts(self) -> bool:
        return "compaction" in self.request.body


def error_body(protocol: Protocol, status: int, message: str, fields: dict) -> dict:
    if protocol == "ollama":
        return {"error": message}
    kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    error = {"error": {"type": kind, "message": message, **fields}}
    return {"type": "error", **error} if protocol == "anthropic" else error


def whole(answer: Answer) -> dict:
    return {"openai": _openai, "anthropic": _anthropic, "ollama": _ollama}[answer.request.protocol](answer)


def stream(answer: Answer) -> Iterator[str]:
    streams = {"openai": _openai_stream, "anthropic": _anthropic_stream, "ollama": _ollama_stream}
    return streams[answer.request.protocol](answer)


def _pieces(text: str) -> list[str]:
    """A bounded number of them, since litellm takes a hundred equal chunks for a model in a loop."""
    size = max(7, len(text) // 24)
    return [text[at : at + size] for at in range(0, len(text), size)]


def _object(arguments: str) -> object:
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _thought(text: str, **fields: str) -> dict:
    return {"type": "thinking", "thinking": text, **fields}


def _openai_usage(answer: Answer) -> dict:
    if answer.prompt_tokens is None:
        return {}
    usage = {
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.prompt_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached},
    }
    return {"usage": usage}


def _openai(answer: Answer) -> dict:
    message = {"role": "assistant", "content": answer.reply.text or None}
    if answer.reply.reasoning:
        message["reasoning_content"] = answer.reply.reasoning
    if answer.signature:
        message["thinking_blocks"] = [_thought(answer.reply.reasoning, signature=answer.signature)]
    if answer.calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in answer.calls
        ]
    head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "model": answer.request.model}
    return (
        head | {"choices": [{"index": 0, "message": message, "finish_reason": answer.finish}]} | _openai_usage(answer)
    )


def _openai_stream(answer: Answer) -> Iterator[str]:
    reply = answer.reply
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": answer.request.model}

    def chunk(delta: dict, finish: str | None = None) -> str:
        return f"data: {json.dumps(head | {'choices': [{'index': 0, 'delta': delta, 'finish_reason': finish}]})}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    for piece in _pieces(reply.reasoning):
        yield chunk({"reasoning_content": piece} | ({"thinking_blocks": [_thought(piece)]} if answer.signature else {}))
    if answer.signature:
        yield chunk({"reasoning_content": "", "thinking_blocks": [_thought("", signature=answer.signature)]})
    yield from (chunk({"content": piece}) for piece in _pieces(reply.text))
    yield from map(chunk, reply.chunks or ())
    yield TEXT_SENT
    calls = [
        [{"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}]
        + [{"index": index, "function": {"arguments": piece}} for piece in _pieces(arguments)]
        for index, (call_id, name, arguments) in enumerate(answer.calls)
    ]
    fragments = chain.from_iterable(zip_longest(*calls) if reply.interleave else calls)
    yield from (chunk({"tool_calls": [fragment]}) for fragment in fragments if fragment)
    if reply.end == "clean":
        yield chunk({}, answer.finish)
        if answer.prompt_tokens is not None and answer.request.body.get("stream_options", {}).get("include_usage"):
            yield f"data: {json.dumps(head | {'choices': []} | _openai_usage(answer))}\n\n"
    yield "data: [DONE]\n\n"


def _anthropic(answer: Answer) -> dict:
    reply, blocks = answer.reply, []
    if answer.compacts:
        blocks.append({"type": "compaction", "content": reply.text, "signature": answer.signature})
    else:
        if reply.reasoning or reply.signed:
            blocks.append({"type": "thinking", "thinking": reply.reasoning, "signature": answer.signature or ""})
        if reply.text:
            blocks.append({"type": "text", "text": reply.text})
        blocks += ({"type": "tool_use", "id": i, "name": name, "input": _object(raw)} for i, name, raw in answer.calls)
    usage = {"input_tokens": 0, "output_tokens": 0}
    if answer.prompt_tokens is not None:
        written = answer.request.cache_written if answer.prompt_tokens == answer.request.tokens else 0
        usage = {
            "input_tokens": answer.prompt_tokens - answer.cached - written,
            "cache_read_input_tokens": answer.cached,
            "cache_creation_input_tokens": written,
            "output_tokens": answer.output_tokens,
        }
    stop = "compaction" if answer.compacts and not reply.finish else STOP_REASONS.get(answer.finish, answer.finish)
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": answer.request.model}
    return head | {"content": blocks, "stop_reason": stop, "stop_sequence": None, "usage": usage}


def _anthropic_stream(answer: Answer) -> Iterator[str]:
    def event(kind: str, **fields: object) -> str:
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    def block(index: int, start: dict, deltas: list[dict]) -> Iterator[str]:
        yield event("content_block_start", index=index, content_block=start)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)

    message = _anthropic(answer)
    usage, blocks = message["usage"], message["content"]
    opening = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": min(usage["output_tokens"], 1)}}
    yield event("message_start", message=message | opening)
    spoken = len(blocks) if answer.compacts else len(blocks) - len(answer.calls)
    for index, full in enumerate(blocks[:spoken]):
        if full["type"] == "thinking":
            deltas = [{"type": "thinking_delta", "thinking": piece} for piece in _pieces(full["thinking"])]
            deltas += [{"type": "signature_delta", "signature": full["signature"]}] if full["signature"] else []
            yield from block(index, {"type": "thinking", "thinking": "", "signature": ""}, deltas)
        elif full["type"] == "text":
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(full["text"])]
            yield from block(index, {"type": "text", "text": ""}, deltas)
        else:
            yield from block(index, full, [])
    yield TEXT_SENT
    for index, (full, (_, _, raw)) in enumerate(zip(blocks[spoken:], answer.calls, strict=False), spoken):
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *_pieces(raw)]]
        yield from block(index, full | {"input": {}}, deltas)
    if answer.reply.end == "clean":
        ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield event("message_delta", delta=ending, usage={"output_tokens": usage["output_tokens"]})
        yield event("message_stop")


def _ollama_line(answer: Answer, **message: object) -> dict:
    head = {"model": answer.request.model, "created_at": "2025-01-01T00:00:00Z", "done": False}
    return head | {"message": {"role": "assistant", "content": "", **message}}


def _ollama_calls(answer: Answer) -> dict:
    calls = [
        {"id": call_id, "function": {"index": index, "name": name, "arguments": _object(raw)}}
        for index, (call_id, name, raw) in enumerate(answer.calls)
    ]
    return {"tool_calls": calls} if calls else {}


def _ollama_end(answer: Answer) -> dict:
    end = {"done": True, "done_reason": answer.reply.finish or "stop"}
    if answer.prompt_tokens is None:
        return end
    return end | {"prompt_eval_count": answer.prompt_tokens, "eval_count": answer.output_tokens}


def _ollama(answer: Answer) -> dict:
    thinking = {"thinking": answer.reply.reasoning} if answer.reply.reasoning else {}
    return _ollama_line(answer, content=answer.reply.text, **thinking, **_ollama_calls(answer)) | _ollama_end(answer)


def _ollama_stream(answer: Answer) -> Iterator[str]:
    def line(**message: object) -> str:
        return json.dumps(_ollama_line(answer, **message)) + "\n"

    yield from (line(thinking=piece) for piece in _pieces(answer.reply.reasoning))
    yield from (line(content=piece) for piece in _pieces(answer.reply.text))
    yield TEXT_SENT
    yield from (line(tool_calls=[call]) for call in _ollama_calls(answer).get("tool_calls", ()))
    if answer.reply.end == "clean":
        yield json.dumps(_ollama_line(answer) | _ollama_end(answer)) + "\n"
