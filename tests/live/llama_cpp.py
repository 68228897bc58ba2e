"""A real llama-server with a small real model. `python -m tests.live.llama_cpp [FLAGS]` serves it by hand."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock

from tests.live.serving import CACHES, MODEL, WINDOW, fetch_weights, free_port, install, running, serve_by_hand

_CACHE = CACHES / "llamacpp"
_PROGRAM = _CACHE / "env" / "bin" / "llama-server"
_PACKAGE = "llama.cpp=9222=cpu*"
_WEIGHTS = _CACHE / "models" / f"{MODEL}.gguf"
# With more, the threads spin while they wait for each other on a busy machine.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "LLAMA_ARG_THREADS": "1"}


@contextmanager
def serve(*flags: str, router: bool = False) -> Iterator[str]:
    """Yields the server's address. Its slots are left as they come: four, which share one window."""
    _WEIGHTS.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(_CACHE / "lock"):
        install(_PACKAGE, _PROGRAM)
        if not _WEIGHTS.exists():
            _make_weights()
    port = free_port()
    models = ["--models-dir", _WEIGHTS.parent] if router else ["-m", _WEIGHTS, "--alias", MODEL]
    command = [_PROGRAM, *models, "--host", "127.0.0.1", "--port", str(port), "-c", str(WINDOW), *flags]
    environment = os.environ | _ONE_THREAD | {"HOME": str(_CACHE)}  # a router also lists the models in the home folder
    with running(command, environment, _CACHE / "log", f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


def _make_weights() -> None:
    from tests.live.convert import convert  # its packages are slow to import, and other tests do not need them

    fetch_weights(_CACHE / "src")
    convert(_CACHE / "src", _CACHE / "unfinished")
    (_CACHE / "unfinished").rename(_WEIGHTS)


if __name__ == "__main__":
    serve_by_hand(serve(*sys.argv[1:]), "openai")
