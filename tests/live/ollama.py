"""A real Ollama with a small real model, for the live tests. `python -m tests.live.ollama` serves it by hand."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from filelock import FileLock

from tests.live.serving import CACHES, MODEL, WINDOW, fetch_weights, free_port, install, run, running, serve_by_hand

UNSIZED = "smol-unsized"  # the same model, with no window of its own

_CACHE = CACHES / "ollama"
_PROGRAM = _CACHE / "env" / "bin" / "ollama"
_PACKAGE = "ollama=0.15.1=cpu*"
_CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
_PLAIN = f'FROM ./src\nTEMPLATE """{_CHATML}"""\nPARAMETER stop <|im_end|>\n'
_PLAIN += "PARAMETER num_thread 1\n"  # on a busy machine, several threads spend their time waiting for one another
_MODELFILES = {MODEL: f"{_PLAIN}PARAMETER num_ctx {WINDOW}\n", UNSIZED: _PLAIN}


@pytest.fixture(scope="session")
def ollama():
    """The address of a real Ollama that serves the model "smol" with a window of 2,048 tokens."""
    with serve() as address:
        yield address


@contextmanager
def serve(**variables: str) -> Iterator[str]:
    """Yields the server's address. The first use downloads about 850 MB into the cache."""
    _CACHE.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_CACHE / "lock")
    with lock:
        install(_PACKAGE, _PROGRAM)
    host = f"127.0.0.1:{free_port()}"
    # Ollama keeps a key pair in the home folder, and prunes files that another server may be writing.
    own = {"HOME": str(_CACHE), "OLLAMA_HOST": host, "OLLAMA_MODELS": str(_CACHE / "models"), "OLLAMA_NOPRUNE": "1"}
    environment = os.environ | own | variables
    with running([_PROGRAM, "serve"], environment, _CACHE / "log", f"http://{host}/api/version"):
        with lock:
            for name, modelfile in _MODELFILES.items():
                _create_model(name, modelfile, environment)
        yield f"http://{host}"


def _create_model(name: str, modelfile: str, environment: dict[str, str]) -> None:
    made = _CACHE / f"{name}.made"
    if made.exists() and made.read_text() == modelfile:
        return
    fetch_weights(_CACHE / "src")
    (_CACHE / "Modelfile").write_text(modelfile)
    run(_PROGRAM, "create", name, "-f", _CACHE / "Modelfile", env=environment)
    made.write_text(modelfile)


if __name__ == "__main__":
    serve_by_hand(serve(), "ollama")
