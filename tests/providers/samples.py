CLAUDE = "anthropic/claude-sonnet-4-6"
ROUTES = ["openai/test", CLAUDE, "ollama/test"]
TOOL = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read a file.",
        "parameters": {"type": "object", "properties": {"path": {"type": "string"}}},
    },
}


def user(text):
    return {"role": "user", "content": text}


def turn(completion):
    """The messages that send a completion back, with a result for each of its calls."""
    message = {"role": "assistant", "content": completion.text or None}
    if completion.calls:
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in completion.calls
        ]
    for call, fields in zip(message.get("tool_calls", ()), completion.signed.calls if completion.signed else ()):  # noqa: B905
        call.update(fields)
    results = [{"role": "tool", "tool_call_id": call.id, "content": "done"} for call in completion.calls]
    return [message | (completion.signed.fields if completion.signed else {}), *results]
