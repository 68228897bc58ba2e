"""Fails when litellm moves something that we use. test_replies and test_errors cover what chunks and errors carry."""

import subprocess
import sys

from ctxchat.providers.litellm_files import MODEL_TABLE, TOKENIZERS

# In a process of its own, as the import takes seconds and the adapter changes the library for good.
SCRIPT = """
import asyncio, sys
from ctxchat.providers.litellm.internals import LiteLLM

adapter = LiteLLM()
import litellm
from litellm.integrations.custom_logger import CustomLogger

source = open(litellm.__file__, encoding="utf-8").read()
for switch in ("disable_token_counter", "suppress_debug_info", "disable_hf_tokenizer_download"):
    assert f"\\n{switch}" in source, switch
source = open(litellm.litellm_core_utils.litellm_logging.__file__, encoding="utf-8").read()
for method in ("async def dispatch_success_handlers(", "def response_cost_calculator("):
    assert method in source, method

class Logger(CustomLogger):
    async def async_log_success_event(self, *_, **__):
        print("a record was prepared")

async def main():
    cold = len(sys.modules)
    await adapter.warm_up()
    warm = len(sys.modules)
    assert litellm.llms.custom_httpx.http_handler._ssl_context_cache, "the warm-up no longer reads the certificates"
    litellm.callbacks = [Logger()]
    request = {"model": "openai/test", "api_base": sys.argv[1], "api_key": "x", "stream": True}
    async for chunk in adapter.stream(request | {"messages": [{"role": "user", "content": "hi"}]}):
        print(chunk.text, end="")
    await asyncio.sleep(0.2)
    assert len(sys.modules) - warm < warm - cold, "the warm-up no longer does most of a first call's imports"

asyncio.run(main())
"""


def test_the_switches_the_skipped_bookkeeping_and_the_warm_up_still_work(server):
    done = subprocess.run([sys.executable, "-c", SCRIPT, server.url], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "Noted."), done.stderr


TYPES = """
import sys
from ctxchat.providers.litellm.lazy_types import import_types_on_demand

if sys.argv[1] == "lazy":
    import_types_on_demand()
from openai import types
from openai.types import chat, responses

print(sum(name.startswith("openai.types") for name in sys.modules))
for package in (types, chat, responses):
    names = (name for name in getattr(package, "__all__", list(vars(package))) if name[0].isupper())
    print([(name, getattr(getattr(package, name), "__module__", None)) for name in sorted(names)])
"""


def test_openais_types_are_the_same_on_demand_and_most_are_never_imported():
    lazy, usual = (
        subprocess.check_output([sys.executable, "-c", TYPES, way], text=True).splitlines() for way in ("lazy", "usual")
    )
    assert int(lazy[0]) < int(usual[0]) / 2
    assert lazy[1:] == usual[1:]
    assert "ChatCompletionChunk" in lazy[2]


def test_the_table_and_the_tokenizers_are_where_we_look():
    assert MODEL_TABLE.is_file()
    assert any(TOKENIZERS.iterdir())
