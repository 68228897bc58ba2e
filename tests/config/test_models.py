import pytest

from ctxchat.config.models import resolve_model
from ctxchat.config.settings import Settings
from ctxchat.core.error import ChatError
from ctxchat.core.model import Choice, ModelSpec

WORK = ModelSpec(
    "azure/mine",
    api_base="https://work.example/v1",
    api_key_env="WORK_KEY",
    window=8000,
    params={"seed": 1, "extra_headers": {"Authorization": "x"}},
)
SETTINGS = Settings(model="work", models={"work": WORK})


@pytest.mark.parametrize("name", [None, "work", "Work"])
def test_a_name_finds_its_table(name):
    assert resolve_model(SETTINGS, Choice(name)) == WORK


def test_any_other_name_goes_to_litellm_unchanged():
    assert resolve_model(SETTINGS, Choice("gpt-4o")) == ModelSpec("gpt-4o")


@pytest.mark.parametrize(
    ("name", "model_id"),
    [
        ("llama3:8b", "openai/llama3:8b"),
        ("Qwen/Qwen3-8B", "openai/Qwen/Qwen3-8B"),
        ("/models/a.gguf", "openai//models/a.gguf"),
        ("mistral", "openai/mistral"),
        *((each, each) for each in ("openai/x", "ollama_chat/x", "anthropic/x", "hosted_vllm/a/b", "litellm_proxy/x")),
    ],
)
def test_a_name_without_a_provider_means_an_openai_compatible_server(name, model_id):
    assert resolve_model(SETTINGS, Choice(name, "http://localhost:1")).id == model_id


@pytest.mark.parametrize(
    ("given", "api_base"),
    [
        ("localhost:8080", "http://localhost:8080"),
        ("192.168.1.5:8000/v1/", "http://192.168.1.5:8000/v1"),
        ("[::1]:8000", "http://[::1]:8000"),
        ("api.example.com/v1", "https://api.example.com/v1"),
        (" HTTP://host/v1/chat/completions ", "http://host/v1"),
    ],
)
def test_addresses_as_people_type_them(given, api_base):
    assert resolve_model(SETTINGS, Choice("x", given)).api_base == api_base


@pytest.mark.parametrize(
    "given", ["ftp://host", "http://", "http:/host", "8080", "host:port", "a b", "http://[", "/v1"]
)
def test_other_addresses_are_refused(given):
    with pytest.raises(ChatError, match="http or https"):
        resolve_model(SETTINGS, Choice("x", given))


def test_credentials_stay_with_their_own_server():
    assert resolve_model(SETTINGS, Choice("work", "work.example/v1/")) == WORK
    moved = resolve_model(SETTINGS, Choice("work", "localhost:1", 4000))
    assert moved == ModelSpec("azure/mine", api_base="http://localhost:1", window=4000, params={"seed": 1})
    hosted = Settings(models={"hosted": ModelSpec("openai/gpt-4o", api_key_env="WORK_KEY")})
    assert resolve_model(hosted, Choice("hosted", "localhost:1")).api_key_env is None


def test_a_tiny_window_is_refused():
    with pytest.raises(ChatError, match="512"):
        resolve_model(SETTINGS, Choice(window=0))


def test_no_name_says_how_to_choose():
    with pytest.raises(ChatError, match=r"--model.*work") as caught:
        resolve_model(Settings(models={"work": WORK}), Choice())
    assert caught.value.kind == "settings"
