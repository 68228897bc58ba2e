"""Anthropic's rule that a thinking block is valid only behind the request that led to it.

From https://platform.claude.com/docs/en/build-with-claude/preserved-thinking. Two cases are stricter here than
there: another model's block is refused, not dropped, and so is one that was kept across a compaction block.
"""

import hashlib
import json
import secrets
from collections.abc import Iterator

from tests.server.request import Request, parts_of

MODELS = {f"claude-{name}" for name in ("fable-5-1", "fable-5-2", "mythos-5-1", "mythos-5-2")}
MODELS |= {f"claude-{name}-5-5" for name in ("opus", "sonnet", "haiku")}
BETA = "thinking-binding-controls-2026-08-01"
MISMATCH = (
    "{path}: Invalid `signature` in `thinking` block. The block is bound to a different conversation. "
    'Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
)
NEEDS_BETA = f" That setting requires the `{BETA}` value in the `anthropic-beta` header."
_THINKING = ("thinking", "redacted_thinking")


def bond(request: Request) -> str:
    """What the block that answers this request records: its prefix, the block before it, and a name of its own."""
    *_, (_, _, prefix) = _thoughts(request)
    read = [block for message in request.messages for block in message.get("thinking_blocks") or ()]
    return f"{prefix}.{_recorded(read[-1])[2] if read else ''}.{secrets.token_hex(6)}"


def setting_flaws(request: Request) -> Iterator[str]:
    thinking = request.body.get("thinking") or {}
    if "block_binding" not in thinking:
        return
    if not _has_beta(request):
        yield f"thinking.{thinking.get('type')}.block_binding: Extra inputs are not permitted"
    if thinking.get("type") != "adaptive":
        yield "thinking.block_binding needs thinking of type adaptive"


def stale(request: Request) -> list[tuple[str, dict]]:
    """The first block that fails and all after it, each with its path. The signatures must be genuine."""
    thoughts, before = list(_thoughts(request))[:-1], None
    for at, (_, block, prefix) in enumerate(thoughts):
        its_prefix, follows, name = _recorded(block)
        if its_prefix != prefix or before not in (None, follows):
            return [(path, block) for path, block, _ in thoughts[at:]]
        before = name
    return []


def refusal(request: Request, path: str) -> str | None:
    """None if the request asks for stale blocks to be dropped."""
    setting = (request.body.get("thinking") or {}).get("block_binding") or {}
    if setting.get("prefix_mismatch_behavior") == "drop_block":
        return None
    return MISMATCH.format(path=path) + ("" if _has_beta(request) else NEEDS_BETA)


def drop(request: Request, blocks: list[dict]) -> None:
    """From what the model reads. The body stays as it came."""
    request.messages = [dict(message) for message in request.messages]
    for message in request.messages:
        if kept := [block for block in message.pop("thinking_blocks", None) or () if block not in blocks]:
            message["thinking_blocks"] = kept


def _has_beta(request: Request) -> bool:
    return BETA in request.headers.get("anthropic-beta", "").replace(" ", "").split(",")


def _recorded(block: dict) -> list[str]:
    return block["signature"].split(".")[:3]


def _thoughts(request: Request) -> Iterator[tuple[str, dict, str]]:
    """Each thinking block with its path and a digest of the messages before its own; last, the digest of them all."""
    body, digest = request.body, hashlib.sha256()
    tools = sorted(json.dumps(_bound(tool), sort_keys=True) for tool in body.get("tools") or ())
    digest.update(json.dumps([tools, _bound({"content": body.get("system")})], sort_keys=True).encode())
    for at, message in enumerate(body["messages"]):
        for place, part in enumerate([*(message.get("thinking_blocks") or ()), *parts_of(message)]):
            if part["type"] in _THINKING:
                yield f"messages.{at}.content.{place}", part, digest.hexdigest()[:24]
        digest.update(json.dumps(_bound(message), sort_keys=True).encode())
    yield "", {}, digest.hexdigest()[:24]


def _bound(holder: dict) -> dict:
    """What counts of a message, a part or a tool. A string is the same as one text part."""
    kept = {key: value for key, value in holder.items() if key not in ("cache_control", "thinking_blocks")}
    if "content" in holder and holder.get("type") != "compaction":
        kept["content"] = [_bound(part) for part in parts_of(holder) if part["type"] not in _THINKING]
    return kept
