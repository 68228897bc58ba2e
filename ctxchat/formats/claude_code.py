"""Claude Code's log: one record a line, each linked to its parent."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ctxchat.core.entry import User
from ctxchat.core.message import Attachment, Json
from ctxchat.core.session import Conversation
from ctxchat.core.text import printable
from ctxchat.formats.blocks import add_result, blocks_of, image_of, is_result, reply_piece
from ctxchat.formats.fields import fields, keyword, paragraphs, seconds, string
from ctxchat.formats.log_builder import LogBuilder
from ctxchat.formats.records import Unreadable, of_one_conversation
from ctxchat.formats.source import INACTIVE, INJECTED, MEDIA, SUB_AGENT, Skip, Source, unknown
from ctxchat.formats.tree import branch_to

_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle", "summary": "summary"}  # the best first
# Kinds of record that hold nothing of the conversation, and those that hold the program's own words.
_BOOKKEEPING = re.compile(
    r"file-history-snapshot|queue-operation|progress|last-prompt|permission-mode|agent-(?:name|color|setting)|tag|pr-link"
    r"|system/(?:(?:micro)?compact_boundary|stop_hook_summary|turn_duration)"
)
_OWN_WORDS = re.compile(r"system(?:/(?:local_command|api_error|informational))?|attachment/(?:hook_\w+|\w+_reminder)")
_INJECTED_TAG = re.compile(
    r"^[ \t]*<(system-reminder|ide_[a-z_]+|bash-[a-z]+|task-notification|teammate-message|[a-z-]+-hook)(?: [^<>\n]*)?>",
    re.MULTILINE,
)
_COMMAND = ("<command-name>", "<command-message>")
_LOCAL = "<local-command-"
_NOTICES = (_LOCAL, "[Request interrupted by user", "Caveat: The messages below were generated")


def recognises(value: Any) -> bool:
    line = fields(value)
    return "type" in line and bool(line.keys() & {"parentUuid", "sessionId", "leafUuid", "snapshot"})


def read(source: Source) -> Iterator[Conversation]:
    lines: dict[str, Json] = {}
    titles = []
    for number, record in enumerate(of_one_conversation(source.records)):
        if isinstance(line := record.value, dict):
            line["type"] = keyword(line.get("type"))
            if _kind(line) == "attachment/queued_command":
                line = _queued(line)
            elif not _is_message(line) and line["type"] not in _TITLES and not _BOOKKEEPING.fullmatch(_kind(line)):
                source.skipped[INJECTED if _OWN_WORDS.fullmatch(_kind(line)) else unknown(_kind(line))] += 1
        if not isinstance(line, dict) or (_is_message(line) and not isinstance(line.get("message"), dict)):
            source.passed_over(Unreadable(record.place, "it is not a record of Claude Code"))
        elif line["type"] in _TITLES:
            titles.append(line)
        elif line.get("isSidechain") is True:
            source.skipped[SUB_AGENT] += _is_message(line)
        elif "uuid" in line or _is_message(line):
            line.pop("toolUseResult", None)  # a large copy of the result
            lines.setdefault(string(line.get("uuid")) or f"line {number}", line)
    active = _active(lines)
    source.skipped[INACTIVE] += sum(map(_is_message, lines.values())) - len(active)
    log = LogBuilder()
    for number, line in enumerate(active):
        log.at(seconds(line.get("timestamp")))
        if line["type"] == "assistant":
            _reply(log, line, source.skipped)
        else:
            _input(log, line, active[number + 1] if number + 1 < len(active) else None, source.skipped)
    # A resumed session can have a new file and session id, but keeps its messages' ids.
    own_id = string(active[0].get("uuid")) if active else ""
    yield from source.unless_empty(
        Conversation(_title(titles, lines), log.entries(), own_id and f"claude code {own_id}")
    )


def _is_message(line: Json) -> bool:
    return line.get("type") in ("user", "assistant")


def _kind(line: Json) -> str:
    """Two types of record are only envelopes."""
    inner = {"system": line.get("subtype"), "attachment": fields(line.get("attachment")).get("type")}
    return "/".join(filter(None, (line["type"], keyword(inner.get(line["type"])))))


def _queued(line: Json) -> Json:
    """What came while a tool ran, as a user's line. Background tasks and other agents write to the same queue."""
    queued = line["attachment"]
    mode, origin = queued.get("commandMode") or "prompt", fields(queued.get("origin")).get("kind") or "human"
    typed = mode == "prompt" and origin == "human" and not (queued.get("isMeta") or line.get("isMeta"))
    return line | {"type": "user", "message": {"content": queued.get("prompt")}, "isMeta": not typed, "queued": True}


def _blocks(line: Json) -> list[Json]:
    return blocks_of(line["message"].get("content"))


def _active(lines: dict[str, Json]) -> list[Json]:
    parents, before = {}, ""
    for key, line in lines.items():
        parent = string(line.get("parentUuid") or line.get("logicalParentUuid"))
        # Where a line is lost, the one before it in the file is the best guess at its parent.
        lost = (parent and parent not in lines) or "parentUuid" not in line
        parents[key], before = before if lost else parent, key
    messages = {key: line for key, line in lines.items() if _is_message(line)}
    branch = set(branch_to(next(reversed(messages), ""), parents))
    kept = branch & messages.keys()
    # Parallel calls fork the tree, so that some pieces of a reply, and their results, lie beside the branch.
    replies = {string(messages[key]["message"].get("id")) for key in kept} - {""}
    kept |= {key for key, line in messages.items() if string(line["message"].get("id")) in replies}
    blocks = [block for key in kept for block in _blocks(messages[key])]
    waiting = {string(each.get("id")) for each in blocks} - {string(each.get("tool_use_id")) for each in blocks} - {""}
    followed = {parents[key] for key, line in messages.items() if not line.get("queued")}
    for key, line in messages.items():
        # So may a queued prompt. One that a message follows off the branch was taken back by a rewind.
        beside = line.get("queued") and key not in followed and (parents[key] in kept or parents[key] in branch)
        if beside or any(string(block.get("tool_use_id")) in waiting for block in _blocks(line)):
            kept.add(key)
    return [line for key, line in messages.items() if key in kept]


def _title(titles: list[Json], lines: dict[str, Json]) -> str:
    """A summary whose leaf is not in the file is the title of another conversation."""
    own = [each for each in titles if each["type"] != "summary" or string(each.get("leafUuid")) in lines]
    found = (string(each.get(key)) for kind, key in _TITLES.items() for each in reversed(own) if each["type"] == kind)
    return next(found, "")


def _reply(log: LogBuilder, line: Json, skipped: Counter[Skip]) -> None:
    model, key = string(line["message"].get("model")), string(line["message"].get("id")) or "unknown"
    if model == "<synthetic>" or line.get("isApiErrorMessage"):
        skipped[INJECTED] += 1
        return
    for block in _blocks(line):
        if is_result(block):
            add_result(log, block, skipped)
            continue
        text, calls, reasoning = reply_piece(block, skipped)
        if calls or text.strip() or reasoning.strip():
            log.reply(text.strip("\n"), calls, reasoning, model=model, key=key)


def _input(log: LogBuilder, line: Json, following: Json | None, skipped: Counter[Skip]) -> None:
    typed, attached, images = list[str](), list[Attachment](), []
    for block in _blocks(line):
        text = string(block.get("text"))
        if is_result(block):
            add_result(log, block, skipped)
        elif image := image_of(block):
            images.append(image)
        elif block.get("type") != "text":
            skipped[MEDIA if block.get("type") in ("image", "document") else unknown(block.get("type"))] += 1
        elif text.lstrip().startswith(_NOTICES):
            skipped[INJECTED] += 1
        elif line.get("isCompactSummary"):
            attached.append(Attachment("Claude Code's summary of the conversation so far", text))
        elif line.get("isMeta"):
            attached.append(Attachment("Added by Claude Code", text))
        elif not text.lstrip().startswith(_COMMAND):
            typed.append(_without_injected(text, attached))
        elif following is None or any(string(each.get("text")).startswith(_LOCAL) for each in _blocks(following)):
            skipped[INJECTED] += 1  # a command such as /exit, which no model answered
        else:
            typed.append(f"{_inside(text, 'command-name')} {_inside(text, 'command-args')}".strip())
    if (text := paragraphs(*typed)) or attached or images:
        log.user(User(text, tuple(attached), tuple(images)))


def _without_injected(text: str, attached: list[Attachment]) -> str:
    """Moves the blocks that Claude Code added to `attached`."""
    typed = []
    while opening := _INJECTED_TAG.search(text):
        inside, _, rest = text[opening.end() :].partition(f"</{opening[1]}>")
        typed.append(text[: opening.start()].strip())
        attached += [Attachment(opening[1], printable(inside).strip())] if inside.strip() else []
        text = rest.strip()
        if len(typed) >= 100:  # each round copies the rest
            attached.append(Attachment(opening[1], text))
            text = ""
    return paragraphs(*typed, text)


def _inside(text: str, tag: str) -> str:
    return text.partition(f"<{tag}>")[2].partition(f"</{tag}>")[0].strip()
