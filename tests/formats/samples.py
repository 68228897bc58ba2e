"""Small conversations in each program's format, written for these tests."""

import io
import json
import zipfile

PNG = "data:image/png;base64,iVBORw0KGgo="
PNG_BYTES = b"\x89PNG\r\n\x1a\n"
IMAGE_BLOCK = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}
WHEN, SECONDS = "2025-01-01T00:00:00Z", 1735689600


def lines(*values):
    return "\n".join(map(json.dumps, values))


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), encoded(content), zipfile.ZIP_DEFLATED)
    return data.getvalue()


def encoded(content):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    return text if isinstance(text, bytes) else text.encode()


def gpt_message(role, *parts, content=None, **more):
    content = content or {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role}, "content": content, "create_time": None, "recipient": "all"} | more


def gpt_chat(*messages, name="one"):
    """Texts alternate between user and assistant."""
    mapping = {"0": {"message": None, "parent": None}}
    for n, each in enumerate(messages):
        message = gpt_message(("user", "assistant")[n % 2], each) if isinstance(each, str) else each
        mapping[str(n + 1)] = {"message": message, "parent": str(n)}
    about = {"id": name, "title": f"Chat {name}", "create_time": SECONDS, "current_node": str(len(messages))}
    return about | {"mapping": dict(reversed(mapping.items()))}


def chatgpt():
    photo = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-Ab1"}
    cited = {"citations": [{"start_ix": 5, "end_ix": 15, "metadata": {"url": "https://example.com/h"}}]}
    chat = gpt_chat(
        gpt_message("system", "", metadata={"is_visually_hidden_from_conversation": True}),
        gpt_message("user", content={"content_type": "user_editable_context", "user_instructions": "Be brief."}),
        gpt_message("user", photo, "Which bird is this, José?"),
        gpt_message("assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Long legs."}]}),
        gpt_message("assistant", content={"content_type": "code", "text": "search('bird')"}, recipient="browser"),
        gpt_message("tool", content={"content_type": "tether_browsing_display", "result": "first"}),
        gpt_message("tool", content={"content_type": "tether_quote", "text": "second"}),
        gpt_message("assistant", content={"content_type": "hologram"}),
        gpt_message("assistant", "Heron【3†source】【4†source】\ue200cite\ue202turn0\ue201 【鷺】", metadata=cited),
    )
    chat["mapping"]["other"] = {"message": gpt_message("assistant", "A stork."), "parent": "3"}
    return [chat]


def claude_ai():
    def message(number, parent, sender, *content, **more):
        ids = {"uuid": f"m{number}", "parent_message_uuid": f"m{parent}"}
        return ids | {"sender": sender, "text": "", "content": list(content), "created_at": WHEN} | more

    files = {
        "attachments": [{"file_name": "a.txt", "extracted_content": "Always shout."}],
        "files": [{"file_name": "b"}],
    }
    blocks = [
        {"type": "thinking", "thinking": "Look it up."},
        {"type": "tool_use", "name": "search", "input": {"q": "bird", "n": 1}},
        {"type": "tool_result", "name": "search", "content": [{"type": "text", "text": "herons"}], "is_error": True},
        {"type": "tool_use", "name": "artifacts", "input": {"content": "# Herons"}},
        {"type": "hologram"},
        {"type": "text", "text": "A heron."},
    ]
    messages = [
        message(1, 0, "human", text="Which bird is this, José?", **files),
        message(2, 1, "assistant", text="A stork."),
        message(3, 1, "assistant", *blocks, text="Look it up. A heron."),
    ]
    return [{"uuid": "c", "name": "Birds", "chat_messages": messages}, {"uuid": "d", "name": "", "chat_messages": []}]


def claude_code():
    def line(number, parent, kind, content=None, reply=None, **more):
        message = {"message": {"role": kind, "content": content, "id": reply}} if content else {}
        about = {"uuid": f"u{number}", "parentUuid": parent and f"u{parent}", "sessionId": "s", "timestamp": WHEN}
        return about | {"type": kind} | message | more

    def call(name):
        return [{"type": "tool_use", "id": name, "name": "Read", "input": {"path": name}}]

    def result(name, **more):
        return [{"type": "tool_result", "tool_use_id": name, "content": f"in {name}"} | more]

    opening = "<ide_selection>Always shout.</ide_selection>\nWhich bird is this, José?"
    return [
        {"type": "summary", "summary": "Birds", "leafUuid": "u10"},
        {"type": "summary", "summary": "Another conversation", "leafUuid": "elsewhere"},
        line(1, None, "user", [{"type": "text", "text": opening}, IMAGE_BLOCK]),
        line(2, 1, "assistant", [{"type": "text", "text": "A stork."}], "r0"),
        line(3, 1, "assistant", [{"type": "thinking", "thinking": "Look it up."}], "r1"),
        line(4, 3, "assistant", call("a"), "r1"),
        line(5, 4, "assistant", call("b"), "r1"),
        line(6, 4, "user", result("a", is_error=True)),
        line(7, 5, "user", result("b")),
        line(8, 7, "progress"),
        line(9, None, "user", "A task", isSidechain=True),
        line(10, 8, "assistant", [{"type": "text", "text": "A heron."}], "r2"),
        line(11, None, "system", subtype="compact_boundary", logicalParentUuid="u10"),
        line(12, 11, "user", "Always shout, it says.", isCompactSummary=True),
        line(13, 12, "user", "<command-name>/compact</command-name>"),
        line(14, 13, "user", "<local-command-stdout>\x1b[2mDone</local-command-stdout>"),
        line(15, 14, "user", "<command-name>/review</command-name><command-args>the beak</command-args>"),
        line(16, 15, "user", "Always shout in reviews.", isMeta=True),
        line(17, 16, "assistant", [{"type": "text", "text": "It is long."}], "r3"),
    ]


def codex():
    def line(kind, **payload):
        return {"timestamp": WHEN, "type": kind, "payload": payload}

    def said(role, *parts):
        content = [{"type": "input_text", "text": each} if isinstance(each, str) else each for each in parts]
        return line("response_item", type="message", role=role, content=content)

    photo = "<image name=[Image #1]>", {"type": "input_image", "image_url": PNG}, "</image>"
    return [
        line("session_meta", id="s", base_instructions={"text": "You are Codex."}),
        said("developer", "Always shout."),
        said("user", "# AGENTS.md instructions for /x\nAlways shout."),
        said("user", *photo, "Which bird is this, José?"),
        line("event_msg", type="user_message", message="Which bird is this, José?"),
        line("turn_context", model="gpt-5"),
        line("response_item", type="reasoning", summary=[{"text": "Look it up."}], encrypted_content="x"),
        line("response_item", type="function_call", name="shell", arguments='{"cmd": "ls"}', call_id="a"),
        line("response_item", type="custom_tool_call", name="patch", input="*** Begin", call_id="b"),
        line("response_item", type="custom_tool_call_output", call_id="b", output=[{"text": "in b"}]),
        line("response_item", type="function_call_output", call_id="a", output="in a"),
        said("user", "Warning: always shout."),
        said("assistant", "A heron."),
        line("event_msg", type="agent_message", message="A heron."),
        said("user", "Never mind."),
        line("event_msg", type="thread_rolled_back", num_turns=1),
        line("compacted", message="", replacement_history=[]),
        line("event_msg", type="thread_name_updated", thread_name="Birds"),
    ]


def openai():
    parts = [{"type": "text", "text": "Which bird is this, José?"}, {"type": "image_url", "image_url": {"url": PNG}}]
    call = {"id": "a", "function": {"name": "search", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": parts},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "herons"},
        {"role": "assistant", "content": "A heron."},
    ]
    return [{"messages": messages}]


SAMPLES = {each.__name__: each for each in (chatgpt, claude_ai, claude_code, codex, openai)}
