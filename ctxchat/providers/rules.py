"""How providers and their models differ. A new rule is a field of `Rules` and a row of `_TABLE`."""

import re

from msgspec import Struct
from msgspec.structs import asdict

from ctxchat.core.message import Finish


class Rules(Struct, frozen=True):
    claude: bool = False  # takes cache marks and a thinking budget
    binds: bool = False  # its thinking is valid only behind the very request that led to it
    drops_stale: bool = False  # the route can be told to drop such thinking instead of refusing it
    compacts: bool = False  # the route carries Anthropic's compaction, for the models that have it
    wants_reasoning: bool = False  # refuses an assistant message that has no `reasoning_content`
    reasoning_field: str = ""  # carries plain reasoning back on a route that is not in OpenAI's chat format
    responses: bool = False  # litellm may take a call to the Responses API
    serial: bool = False  # answers one request at a time
    no_pages: bool = False  # has no page that describes a model, at any address
    schema_with_tools: bool = False  # elsewhere a schema for the reply is refused beside tools, or stops all calls
    most_tools: int = 0  # definitions in one request; 0 is any number
    cache_minutes: int = 0  # for which an unused prompt stays cached; 0 is the usual 5


_ANY = ""
_BINDING = (  # Fable and Mythos from 5.1 on, the others from 5.5 on
    r"claude-(?:(?:fable|mythos)-5[-.][1-4]|[a-z]+-(?:5[-.])?[1-9]\d|[a-z]+-5[-.][5-9]|[a-z]+-[6-9])(?!\d)"
)
# The provider, a pattern to find in the model's name, and what holds then. Every row that matches counts,
# and a later row's value wins. A row cannot switch a rule off: narrow the pattern of the row that set it.
_TABLE = (
    (_ANY, "claude", Rules(claude=True, schema_with_tools=True)),
    (_ANY, _BINDING, Rules(binds=True)),
    (_ANY, r"\bgpt-(?!oss)", Rules(most_tools=128)),
    ("openai", _ANY, Rules(responses=True, most_tools=128)),
    (_ANY, r"\bgpt-", Rules(cache_minutes=10)),  # "5 to 10 minutes", and sometimes an hour
    (_ANY, r"\bgpt-(?!oss)|/o\d\b", Rules(schema_with_tools=True)),
    ("groq", _ANY, Rules(most_tools=128)),
    ("xai", _ANY, Rules(most_tools=200)),
    (_ANY, "gemini", Rules(most_tools=512)),
    ("anthropic", _ANY, Rules(claude=True, drops_stale=True, compacts=True)),
    ("azure", _ANY, Rules(responses=True, no_pages=True, most_tools=128)),
    ("azure_ai", _ANY, Rules(responses=True, drops_stale=True, compacts=True, no_pages=True)),
    ("bedrock", _ANY, Rules(drops_stale=True, no_pages=True)),
    ("bedrock_mantle", _ANY, Rules(responses=True)),
    ("vertex_ai", _ANY, Rules(drops_stale=True, compacts=True, no_pages=True)),
    ("gemini", _ANY, Rules(no_pages=True)),
    (_ANY, "deepseek", Rules(wants_reasoning=True)),
    ("deepseek", _ANY, Rules(wants_reasoning=True, most_tools=128, cache_minutes=120)),
    ("ollama_chat", _ANY, Rules(reasoning_field="reasoning_content", serial=True)),
    ("lm_studio", _ANY, Rules(serial=True)),
)

REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "extra_content")  # beyond OpenAI's format

# Finish reasons, in lower case. Any other means that the reply broke off.
FINISHES: dict[str, Finish] = {
    **dict.fromkeys(("stop", "stop_sequence", "end", "end_turn", "eos", "eos_token", "normal"), "done"),
    **dict.fromkeys(("complete", "completed", "finished", "finish_reason_unspecified", "null", "none"), "done"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use", "function_call"), "done"),
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens"), "length"),
    "content_filter": "filtered",
}
BAD_CALL_FINISHES = {
    "malformed_function_call": "wrote a tool call that cannot be read",  # Gemini
    "unexpected_tool_call": "called a tool that it was not given",
    "too_many_tool_calls": "made too many tool calls in a row",
    "malformed_tool_use": "wrote a tool call that cannot be read",  # Bedrock
}


def rules_for(provider: str, name: str = "") -> Rules:
    rows = (rules for route, pattern, rules in _TABLE if route in (_ANY, provider) and re.search(pattern, name.lower()))
    return Rules(**{field: value for rules in rows for field, value in asdict(rules).items() if value})
