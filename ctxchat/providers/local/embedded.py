"""Names the models that run inside the worker, finds their files, and tells whether they can run here."""

import importlib.util
import os
import platform
import sys
from pathlib import Path
from typing import NamedTuple

from ctxchat.core.error import ModelError
from ctxchat.core.extras import install_hint

EMBEDDED = "embedded"
USUAL = "360m"
WINDOW = 2048  # a prompt that is not cached is read at about 100 tokens a second
LONGEST_WINDOW = 8192
FILES = (
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "model.safetensors",
)
# As the markers of the extra in pyproject.toml.
_WHEELS = {("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("win32", "AMD64")}


class EmbeddedWeights(NamedTuple):
    title: str
    megabytes: int

    @property
    def repository(self) -> str:
        return f"HuggingFaceTB/{self.title}-Instruct"

    @property
    def folder(self) -> Path:
        """Return a folder among other programs' files in Hugging Face's cache, without importing its library."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "huggingface"
        return Path(os.environ.get("HF_HOME") or cache).expanduser() / "assets" / "ctxchat" / self.title

    @property
    def fetched(self) -> bool:
        return all(os.path.isfile(self.folder / name) for name in FILES)  # noqa: PTH113 - Path.is_file can raise


SIZES = {
    "135m": EmbeddedWeights("SmolLM2-135M", 271),
    USUAL: EmbeddedWeights("SmolLM2-360M", 726),
    "1.7b": EmbeddedWeights("SmolLM2-1.7B", 3425),
}


def is_embedded(model: str) -> bool:
    return model.partition("/")[0] == EMBEDDED


def weights_of(model: str) -> EmbeddedWeights:
    if found := SIZES.get(model.partition("/")[2].lower() or USUAL):
        return found
    names = ", ".join(f"{EMBEDDED}/{size}" for size in SIZES)
    raise ModelError("unknown_model", f"There is no model {model}. The embedded ones are {names}.")


def obstacle(*, brief: bool = False) -> str:
    """Return why no embedded model can run, with the way out, or nothing if one can.

    A `brief` text lacks what goes without saying beside the model's name, so that its command fits on the screen.
    """
    if importlib.util.find_spec("mistralrs"):
        return ""
    if (sys.platform, platform.machine()) not in _WHEELS:
        return "The embedded model's runtime is not built for this kind of machine. Ollama runs small models too."
    way_out = install_hint("embedded")
    return way_out if brief else f"The embedded model needs an extra. {way_out}"
