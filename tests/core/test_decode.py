import gzip
import random

import pytest

from ctxchat.core.decode import decode, find_encoding

TEXTS = ["hi", "plain\r\ntext\n", "café – “5 €”\n", "Привет, мир\n", "这是一个测试。\n第二行\n", "a 😀 b", "😀 smile"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_unicode_is_read_and_can_be_written_back_as_it_was(text, mark, codec):
    data = (mark + text).encode(codec)
    assert decode(data) == text
    assert find_encoding(data).encode(text) == data


@pytest.mark.parametrize("text", ["café", "naïve – “5 €”\r\n", "é", "x" * 100_000 + " déjà vu"], ids=len)
def test_windows_1252_is_the_fallback(text):
    data = text.encode("cp1252")
    assert decode(data) == text
    assert find_encoding(data).encode(text) == data


def test_a_little_damage_does_not_garble_the_rest():
    assert decode("déjà vu ".encode() + b"\xff") == "déjà vu \ufffd"
    assert decode("你好".encode()[:-1]) == "你\ufffd"


def test_a_stray_nul_is_replaced():
    assert decode(b"hello\0world\n") == "hello\ufffdworld\n"


def test_terminal_output_and_empty_files_are_text():
    assert decode(b"\x1b[1mA\x1b[0m\x07\x08") == "\x1b[1mA\x1b[0m\x07\x08"
    assert decode(b"") == decode(b"\xef\xbb\xbf") == ""


@pytest.mark.parametrize(
    "data",
    [b"\x89PNG\r\n\x1a\n", bytes(64), b"\0\1\2\3", bytes(range(256)), gzip.compress(b"x"), b"%PDF-1.7\n"],
    ids=len,
)
def test_binary_data_is_refused(data):
    with pytest.raises(ValueError, match="binary"):
        decode(data)


def test_noise_is_refused_or_storable():
    rng = random.Random(1)
    for _ in range(300):
        with pytest.raises(ValueError, match="binary"):
            decode(rng.randbytes(rng.randrange(300, 2000)))
    for _ in range(3000):
        try:
            text = decode(bytes(rng.choices(b"\0a \n\xff\xfe\xd8\xc3\xa9", k=rng.randrange(12))))
        except ValueError as error:
            assert "binary" in str(error)
        else:
            assert b"\0" not in text.encode()
