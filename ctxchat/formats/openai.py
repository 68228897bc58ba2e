"""Messages in OpenAI's chat format, read and written."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ctxchat.core.entry import Assistant, Entry, Result, System, User
from ctxchat.core.message import Image, Json, ToolCall
from ctxchat.core.session import Conversation
from ctxchat.core.text import one_line
from ctxchat.formats.log_builder import LogBuilder
from ctxchat.formats.records import Record, Unreadable

_MESSAGE_LISTS = ("messages", "traj")
_WORDS = (None, "text", "input_text", "output_text", "refusal")
_MEDIA = ("input_audio", "audio", "file", "input_file", "document", "image", "video_url", "redacted_thinking")


def recognises(records: Sequence[Record]) -> bool:
    return any(_is_message(record.value) or _message_list(record.value) for record in records)


def read(records: Sequence[Record]) -> Iterator[Conversation]:
    if any(_is_message(record.value) for record in records):
        yield Conversation("", _entries(records))
        return
    for record in records:
        messages = _message_list(record.value)
        if messages is None:
            raise Unreadable(record.place, 'it has no list of "messages"')
        about = _lowered(record.value) if isinstance(record.value, dict) else {}
        prompt = [Record(record.within("system"), {"role": "system", "content": about.get("system")})]
        numbered = [Record(record.within(f"message {n}"), each) for n, each in enumerate(messages, 1)]
        if entries := _entries(prompt + numbered):
            yield Conversation(about["title"] if isinstance(about.get("title"), str) else "", entries)


def write(entries: Iterable[Entry]) -> list[Json]:
    messages: list[Json] = []
    calls: dict[tuple[int, int], str] = {}
    for entry in entries:
        match entry:
            case System(text=text):
                messages.append({"role": "system", "content": text})
            case User(images=()):
                messages.append({"role": "user", "content": entry.whole})
            case User():
                words = [{"type": "text", "text": entry.whole}] if entry.whole else []
                images = [{"type": "image_url", "image_url": {"url": image.url}} for image in entry.images]
                messages.append({"role": "user", "content": [*words, *images]})
            case Assistant():
                calls |= {(entry.id, index): call.id for index, call in enumerate(entry.calls)}
                messages.append(_write_reply(entry))
            case Result():
                call_id = calls.get((entry.reply, entry.index), "")
                messages.append({"role": "tool", "tool_call_id": call_id, "content": entry.text})
    return messages


def _write_reply(reply: Assistant) -> Json:
    if not reply.calls:
        return {"role": "assistant", "content": reply.text}
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in reply.calls
    ]
    return {"role": "assistant", "content": reply.text or None, "tool_calls": calls}


def _lowered(value: Json) -> Json:
    return {key.lower(): each for key, each in value.items()}


def _is_message(value: Any) -> bool:
    return isinstance(value, dict) and "role" in _lowered(value) and _message_list(value) is None


def _message_list(value: Any) -> list[Any] | None:
    if isinstance(value, dict):
        value = next((each for key, each in value.items() if key.lower() in _MESSAGE_LISTS), None)
    return value if isinstance(value, list) else None


def _entries(messages: Iterable[Record]) -> tuple[Entry, ...]:
    log = LogBuilder()
    for number, (place, message) in enumerate(messages, 1):
        if not _is_message(message):
            raise Unreadable(place, 'it is not a message: an object with a "role" and a "content"')
        try:
            _add(log, _lowered(message), number)
        except ValueError as error:
            raise Unreadable(place, str(error)) from None
    return log.entries()


def _add(log: LogBuilder, message: Json, number: int) -> None:
    role = _string(message["role"]).strip().lower()
    if "content" not in message and not message.keys() & {"tool_calls", "function_call", "refusal", "tool_call_id"}:
        raise ValueError('it has no "content"')
    text, images = _content(message.get("content"), keep_images=role in ("user", "human"))
    match role:
        case "system" | "developer":
            log.system(text)
        case "user" | "human":
            log.add(User(text, images=images))
        case "assistant" | "ai" | "model":
            reasoning = _string(message.get("reasoning_content") or message.get("reasoning"))
            log.add(Assistant(text or _string(message.get("refusal")), _calls(message, number), reasoning))
        case "tool" | "function":
            log.result(_string(message.get("tool_call_id")), _string(message.get("name")), text)
        case "exit":  # mini-swe-agent's last word
            log.aside("End of the run", text)
        case _:
            raise ValueError(f'its role is "{one_line(role, 40)}", not system, developer, user, assistant or tool')


def _calls(message: Json, number: int) -> tuple[ToolCall, ...]:
    given = message.get("tool_calls") or message.get("function_call") or []
    calls = []
    for index, call in enumerate(given if isinstance(given, list) else [given]):
        function = (call.get("function") or call.get("custom") or call) if isinstance(call, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise ValueError(f"its tool call {index + 1} has no function name")
        arguments = _string(next((function[key] for key in ("arguments", "args", "input") if key in function), None))
        calls.append(ToolCall(_string(call.get("id")) or f"call_{number}_{index}", function["name"], arguments))
    return tuple(calls)


def _content(content: Any, keep_images: bool) -> tuple[str, tuple[Image, ...]]:
    parts = content if isinstance(content, list) else [content]
    if not all(isinstance(part, str) or (isinstance(part, dict) and part.keys() & {"type", "text"}) for part in parts):
        return _string(content), ()  # a tool's result as bare JSON
    texts, images = [], []
    for part in parts:
        kind = None if isinstance(part, str) else part.get("type")
        if kind in ("image_url", "input_image"):
            url = part.get("image_url")
            url = _string(url.get("url") if isinstance(url, dict) else url)
            inline = url.startswith("data:")
            if keep_images and url.startswith("data:image/") and url.partition(",")[2]:
                images.append(Image(url))
            else:
                texts.append("[image not imported]" if inline else f"[image: {url}]")
        elif kind in _MEDIA:
            texts.append(f"[{kind} not imported]")
        elif kind in _WORDS and isinstance(part, dict):
            texts.append(_string(part.get("text", part.get("refusal", part))))
        else:
            texts.append(_string(part))
    return "\n\n".join(filter(None, texts)), tuple(images)


def _string(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
