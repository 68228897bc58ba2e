import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctxchat.core.error import ChatError
from ctxchat.providers.catalog.tokenizer import load_tokenizer
from tests.server.counting import count, tokenizer_file


def picky(text):
    if "!" in text:
        raise ValueError(text)
    return text.split()


def test_a_bundled_encoding_loads_once_with_no_download_or_trace(monkeypatch):
    monkeypatch.setattr("tiktoken.load.read_file", lambda address: pytest.fail(f"fetched {address}"))
    before = dict(os.environ)
    with ThreadPoolExecutor(3) as pool:
        counters = set(pool.map(load_tokenizer, ["cl100k_base"] * 3))
    assert [counter("hello world") for counter in counters] == [2]
    assert dict(os.environ) == before


def test_any_text_can_be_counted():
    counter = load_tokenizer("o200k_base")
    assert counter("") == 0
    assert counter("<|endoftext|>") > 1
    assert counter("\ud83d\0") > 0
    assert counter(" " * 1_000_000) > 1000


def test_a_tokenizer_file_counts_as_its_model_does():
    counter = load_tokenizer(str(tokenizer_file()))
    assert counter("你好, def main(): pass") == count("你好, def main(): pass")
    assert counter("<EOT>\ud83d") > 2


def test_a_function_may_return_a_count_or_the_tokens():
    assert load_tokenizer("builtins:len")("abc") == 3
    assert load_tokenizer(f"{__name__}:picky")("a b c d") == 4
    assert load_tokenizer(f"{__name__}:picky")("one that it rejects!") > 0


@pytest.mark.parametrize("name", ["o200k", "missing/tokenizer.json", "no_such_module:f", "json:nope", "builtins:str"])
def test_one_that_cannot_load_is_a_settings_error(name):
    with pytest.raises(ChatError) as caught:
        load_tokenizer(name)
    assert caught.value.kind == "settings"
    assert name in caught.value.text
