"""A real Ollama with a small real model, for the live tests. `python -m tests.live.ollama` serves it by hand."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

MODEL = "smol"
WINDOW = 2048
CACHE = Path(__file__).parents[2] / ".cache" / "ollama"

_PROGRAM = CACHE / "env" / "bin" / "ollama"
_PACKAGE = "ollama=0.15.1=cpu*"
_WEIGHTS = "HuggingFaceTB/SmolLM2-135M-Instruct"
_FILES = (
    "model.safetensors",
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
)
_CHATML = "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
_MODELFILE = f'FROM ./src\nTEMPLATE """{_CHATML}"""\nPARAMETER stop <|im_end|>\nPARAMETER num_ctx {WINDOW}\n'
_START_LIMIT = 60


def obstacle() -> str | None:
    if _PROGRAM.exists() or shutil.which("micromamba"):
        return None
    return "micromamba is not on the PATH, and the live tests use it to install Ollama"


@pytest.fixture(scope="session")
def ollama():
    """The address of a real Ollama that serves the model "smol" with a window of 2,048 tokens."""
    if reason := obstacle():
        pytest.skip(reason)
    with serve() as address:
        yield address


@contextmanager
def serve() -> Iterator[str]:
    """Yields the server's address. The first use downloads about 850 MB into the cache."""
    CACHE.mkdir(parents=True, exist_ok=True)
    lock = FileLock(CACHE / "lock")
    with lock:
        if not _PROGRAM.exists():
            _run("micromamba", "create", "-q", "-y", "-p", CACHE / "env", "-c", "conda-forge", _PACKAGE)
    host = f"127.0.0.1:{_free_port()}"
    # Ollama keeps a key pair in the home folder, and prunes files that another server may be writing.
    own = {"HOME": str(CACHE), "OLLAMA_HOST": host, "OLLAMA_MODELS": str(CACHE / "models"), "OLLAMA_NOPRUNE": "1"}
    environment = os.environ | own
    with (CACHE / "log").open("w") as log:
        server = subprocess.Popen(
            [_PROGRAM, "serve"], env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    try:
        _wait_for(server, f"http://{host}")
        with lock:
            _create_model(environment)
        yield f"http://{host}"
    finally:
        server.terminate()  # it stops its runner on the way out
        try:
            server.wait(15)
        except subprocess.TimeoutExpired:
            server.kill()
            server.wait()


def _create_model(environment: dict[str, str]) -> None:
    made = CACHE / "Modelfile.made"
    if made.exists() and made.read_text() == _MODELFILE:
        return
    from huggingface_hub import hf_hub_download

    for name in _FILES:
        hf_hub_download(_WEIGHTS, name, local_dir=CACHE / "src")
    (CACHE / "Modelfile").write_text(_MODELFILE)
    _run(_PROGRAM, "create", MODEL, "-f", CACHE / "Modelfile", env=environment)
    made.write_text(_MODELFILE)


def _run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} {command[1]} failed:\n{done.stderr[-2000:]}")


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def _wait_for(server: subprocess.Popen, address: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + _START_LIMIT
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(f"{address}/api/version", timeout=2):
            return
        time.sleep(0.1)
    raise RuntimeError(f"Ollama did not start. See {CACHE / 'log'}.")


def main() -> None:
    if reason := obstacle():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), serve() as address:
        print(address, flush=True)
        print(f"Try: ctxchat -m ollama/{MODEL} --api-base {address}\nCtrl+C stops the server.", file=sys.stderr)
        signal.pause()


if __name__ == "__main__":
    main()
