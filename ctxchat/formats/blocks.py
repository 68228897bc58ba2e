"""Anthropic's content blocks, which Claude.ai and Claude Code both store."""

from collections import Counter
from typing import Any

from ctxchat.core.message import Image, Json, ToolCall
from ctxchat.formats.fields import fields, listed, paragraphs, string
from ctxchat.formats.log_builder import LogBuilder
from ctxchat.formats.source import MEDIA, Skip, unknown


def blocks_of(content: Any) -> list[Json]:
    return [each if isinstance(each, dict) else {"type": "text", "text": each} for each in listed(content)]


def reply_piece(block: Json, skipped: Counter[Skip]) -> tuple[str, list[ToolCall], str]:
    """Its text, calls and reasoning."""
    match block.get("type"):
        case "text":
            return string(block.get("text")), [], ""
        case "thinking":
            return "", [], string(block.get("thinking"))
        case "tool_use" | "server_tool_use":
            return "", [ToolCall(string(block.get("id")), string(block.get("name")), string(block.get("input")))], ""
    skipped[unknown(block.get("type"))] += 1
    return "", [], ""


def is_result(block: Json) -> bool:
    return string(block.get("type")).endswith("tool_result")


def add_result(log: LogBuilder, block: Json, skipped: Counter[Skip]) -> None:
    texts = []
    for part in blocks_of(block.get("content")):
        if part.get("type") in ("image", "document"):
            skipped[MEDIA] += 1
            texts.append(f"[{part['type']} not imported]")
        else:
            texts += [string(part.get(key)) for key in ("title", "url", "text")] if "text" in part else [string(part)]
    log.result(
        string(block.get("tool_use_id")), string(block.get("name")), paragraphs(*texts), not block.get("is_error")
    )


def image_of(block: Json) -> Image | None:
    source = fields(block.get("source"))
    kind, data = string(source.get("media_type")), string(source.get("data"))
    return Image(f"data:{kind};base64,{data}") if kind.startswith("image/") and data else None
