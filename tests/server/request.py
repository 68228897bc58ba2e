"""A request as it arrived, and its messages in OpenAI's shape whatever the protocol."""

import json
import threading
from dataclasses import dataclass, field
from typing import Literal

Protocol = Literal["openai", "anthropic", "ollama"]


@dataclass(eq=False)
class Request:
    protocol: Protocol
    path: str
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: dict = field(repr=False)
    model: str
    messages: list[dict] = field(repr=False)
    tools: list[str]
    max_tokens: int | None
    arrived: float = 0.0  # by time.monotonic
    binds: bool = False  # its model follows the rule in binding.py
    tokens: int = 0
    cached: int = 0
    cache_written: int = 0
    refusal: str | None = None
    invalid: bool = False  # refused for its form, not for its size, its model or having tools
    abandoned: threading.Event = field(default_factory=threading.Event, repr=False)  # the client hung up early

    @property
    def text(self) -> str:
        return "\n".join(text for message in self.messages for text in texts_of(message))

    def mentions(self, *texts: str) -> bool:
        whole = self.text
        return all(text in whole for text in texts)


def read_request(protocol: Protocol, path: str, headers: dict[str, str], body: dict) -> Request:
    messages = {"openai": _from_openai, "anthropic": _from_anthropic, "ollama": _from_ollama}[protocol](body)
    tools = [tool.get("function", tool).get("name", "") for tool in body.get("tools") or ()]
    limit = body.get("max_tokens") or body.get("max_completion_tokens") or body.get("options", {}).get("num_predict")
    model = path.split("/")[3] if path.startswith("/openai/deployments/") else body.get("model", "")
    return Request(protocol, path, headers, body, model, messages, tools, limit)


def parts_of(message: dict) -> list[dict]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content or ())


def compactions_of(message: dict) -> list[dict]:
    return (message.get("provider_specific_fields") or {}).get("compaction_blocks") or []


def texts_of(message: dict) -> list[str]:
    """What the model reads in a message: summary blocks, text, and the arguments of calls."""
    return [
        *(block.get("content") or "" for block in compactions_of(message)),
        *(part["text"] for part in parts_of(message) if part["type"] == "text"),
        *(str(call["function"].get("arguments")) for call in message.get("tool_calls") or ()),
    ]


def _from_openai(body: dict) -> list[dict]:
    return body["messages"]


def _from_anthropic(body: dict) -> list[dict]:
    messages = [_from_blocks("system", parts_of({"content": body["system"]}))] if body.get("system") else []
    for message in body["messages"]:
        blocks = parts_of(message)
        # Results that do not open the message stay behind its text, where the rules catch them.
        lead = next((at for at, block in enumerate(blocks) if block["type"] != "tool_result"), len(blocks))
        rest = [block for block in blocks[lead:] if block["type"] != "tool_result"]
        messages += map(_from_result, blocks[:lead])
        if rest or not blocks:
            messages.append(_from_blocks(message["role"], rest))
        messages += (_from_result(block) for block in blocks[lead:] if block["type"] == "tool_result")
    return messages


def _from_result(block: dict) -> dict:
    mark = {"cache_control": block["cache_control"]} if "cache_control" in block else {}
    return _from_blocks("tool", parts_of(block)) | {"tool_call_id": block["tool_use_id"]} | mark


def _from_blocks(role: str, blocks: list[dict]) -> dict:
    message: dict = {"role": role}
    parts = []
    for block in blocks:
        if "cache_control" in block:
            message["cache_control"] = block["cache_control"]
        match block["type"]:
            case "text":
                parts.append({"type": "text", "text": block["text"]})
            case "image":
                parts.append(_image(block["source"].get("media_type"), block["source"].get("data", "")))
            case "tool_use":
                message.setdefault("tool_calls", []).append(_call(block["id"], block["name"], block["input"]))
            case "thinking" | "redacted_thinking":
                message.setdefault("thinking_blocks", []).append(block)
            case "compaction":
                message["provider_specific_fields"] = {"compaction_blocks": [*compactions_of(message), block]}
    return message | {"content": _content(parts)}


def _from_ollama(body: dict) -> list[dict]:
    """Ollama pairs calls and results by their order, so ids are made up by position."""
    messages, waiting = [], []
    for at, raw in enumerate(body["messages"]):
        parts = [{"type": "text", "text": raw["content"]}] if raw.get("content") else []
        parts += (_image("image/png", data) for data in raw.get("images") or ())
        message = {"role": raw["role"], "content": _content(parts)}
        if calls := raw.get("tool_calls"):
            waiting = [f"call_{at}_{number}" for number in range(len(calls))]
            message["tool_calls"] = [
                _call(made_up, call["function"]["name"], call["function"]["arguments"])
                for made_up, call in zip(waiting, calls, strict=True)
            ]
        if raw["role"] == "tool":
            message["tool_call_id"] = waiting.pop(0) if waiting else "unknown"
        messages.append(message)
    return messages


def _content(parts: list[dict]) -> str | list[dict] | None:
    if any(part["type"] != "text" for part in parts):
        return parts
    return "\n\n".join(part["text"] for part in parts) if parts else None


def _image(media_type: str, data: str) -> dict:
    return {"type": "image_url", "image_url": {"url": f"data:{media_type};base64,{data}"}}


def _call(call_id: str, name: str, arguments: object) -> dict:
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"id": call_id, "type": "function", "function": function}
