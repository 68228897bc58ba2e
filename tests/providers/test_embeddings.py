import sys

import pytest

from ctxchat.core.error import ModelError
from ctxchat.core.model import ModelSpec
from ctxchat.core.vector import cosine, packed
from ctxchat.providers.local.minilm import MiniLM
from tests.server import Fault


@pytest.mark.parametrize("model", ["openai/embedder", "hosted_vllm/embedder", "ollama/embedder"])
async def test_each_text_gets_its_vector_in_order(worker, server, model):
    spec = ModelSpec(model, server.origin if model.startswith("ollama") else server.url)
    one, other, same = (await worker.embed(spec, ["red kettle", "old walrus", "kettle, red"])).vectors
    assert cosine(one, same) == pytest.approx(1)
    assert cosine(one, other) < 0.3
    assert server.embedder.requests[-1][1]["model"] == "embedder"


async def test_only_the_key_named_for_a_server_goes_to_it(worker, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai-only")
    monkeypatch.setenv("NEAR_KEY", "for-this-server")
    await worker.embed(ModelSpec("openai/embedder", server.url), ["a"])
    await worker.embed(ModelSpec("openai/embedder", server.url, api_key_env="NEAR_KEY"), ["a"])
    sent = [headers["authorization"] for headers, _ in server.embedder.requests]
    assert sent == ["Bearer no-key", "Bearer for-this-server"]


async def test_a_refusal_is_explained_without_the_key_and_not_repeated(worker, server, monkeypatch):
    monkeypatch.setenv("NEAR_KEY", "for-this-server")
    server.embedder.fault = Fault(401, "for-this-server is not valid")
    with pytest.raises(ModelError, match="refused the key in NEAR_KEY") as caught:
        await worker.embed(ModelSpec("openai/embedder", server.url, api_key_env="NEAR_KEY"), ["a"])
    assert "for-this-server" not in caught.value.text
    assert len(server.embedder.requests) == 1


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(ModelError, match=r"needs an extra. Install it with: .*onnxruntime"):
        MiniLM().embed(["a"])


def test_packing_keeps_the_angle():
    assert cosine(packed([3, 4, 0]), packed([0.04, 0.03, 0])) == pytest.approx(0.96, abs=0.005)
    assert cosine(packed([0, 0]), packed([1, 0])) == cosine(packed([1]), packed([1, 0])) == 0
