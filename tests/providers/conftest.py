import socket

import pytest

from ctxchat.core.error import ModelError
from ctxchat.core.model import Call, ModelSpec
from ctxchat.providers.catalog.facts import describe
from tests.providers.raw import RawServer


@pytest.fixture
def raw():
    with RawServer() as started:
        yield started
        started.shutdown()


@pytest.fixture
def make_call(server):
    """A call to the test server, on the route that the model's name picks."""

    async def make(model="openai/test", messages="hi", *, tools=(), max_tokens=100, compact=False, **fields):
        address = server.url if model.startswith(("openai/", "hosted_vllm/", "deepseek/")) else server.origin
        spec = ModelSpec(model, **({"api_base": address, "window": 32_000} | fields))
        history = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        return Call(await describe(spec), history, list(tools), max_tokens, compact)

    return make


@pytest.fixture
def ask(worker, make_call):
    async def send(*args, on_delta=None, **fields):
        return await worker.complete(await make_call(*args, **fields), on_delta)

    return send


@pytest.fixture
def fail(ask):
    async def send(*args, **fields):
        with pytest.raises(ModelError) as caught:
            await ask(*args, **fields)
        return caught.value

    return send


@pytest.fixture
def dead_address():
    """A port that is ours, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"
