"""The contestants: how each is installed, kept offline, launched and given a history."""

import json
import sqlite3
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

WINDOW = 1_000_000  # told to every contestant, so that none compacts or trims
Messages = list[dict[str, str]]


@dataclass(frozen=True)
class Site:
    """One contestant's executable, scratch HOME, environment and mock address."""

    exe: str
    home: Path
    env: dict[str, str]
    url: str

    @property
    def cwd(self) -> Path:
        return self.home / "work"

    def write(self, name: str, text: str) -> Path:
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path


@dataclass(frozen=True)
class Peer:
    name: str  # also the name of its executable
    package: str | None
    configure: Callable[[Site], list[str]]  # writes its settings, returns its arguments
    store: Callable[[Site, Messages], list[str]] | None = None  # returns the arguments that reopen
    pythons: tuple[str, ...] = ("3.11", "3.12")
    submit: str = "\r"
    pick: tuple[tuple[str, str], ...] = ()  # reopen from a list: each text to await, then the key to press
    forget: str | None = None  # a folder under HOME to drop after the untimed launch
    once: Callable[[list[str]], list[str]] | None = (
        None  # turns its arguments into those that ask one question and exit
    )


def ctxchat(site: Site) -> list[str]:
    site.env.update(CTXCHAT_HOME=str(site.home / "ctxchat"), CTXCHAT_LOCAL_SERVERS="none")
    (site.home / "ctxchat").mkdir()
    return ["-m", "openai/mock", "--api-base", site.url, "--window", str(WINDOW)]


def ctxchat_store(site: Site, messages: Messages) -> list[str]:
    command = [site.exe, "import", str(site.write("history.json", json.dumps(messages)))]
    subprocess.run(
        command, env=site.env, cwd=site.cwd, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=120
    )
    return ["-c"]


def llm(site: Site) -> list[str]:
    site.env["LLM_USER_PATH"] = str(site.home / "llm")
    model = {"model_id": "mock", "model_name": "mock", "api_base": site.url}
    site.write("llm/extra-openai-models.yaml", json.dumps([model]))
    return ["chat", "-m", "mock"]


def aider(site: Site) -> list[str]:
    model = {"max_input_tokens": WINDOW, "max_output_tokens": WINDOW, "litellm_provider": "openai", "mode": "chat"}
    prices = json.dumps({"openai/mock": model | {"input_cost_per_token": 0, "output_cost_per_token": 0}})
    site.write(".aider.model.metadata.json", prices)
    site.write(".aider/caches/model_prices_and_context_window.json", prices)  # downloaded when absent
    return [
        *("--model", "openai/mock", "--openai-api-base", site.url, "--chat-mode", "ask"),
        *("--no-git", "--no-analytics", "--no-check-update", "--no-show-release-notes"),
        *("--no-show-model-warnings", "--no-detect-urls"),
    ]


def gptme(site: Site) -> list[str]:
    site.env.update(GPTME_CONTEXT_LENGTH=str(WINDOW), GPTME_NO_LOCAL_DISCOVERY="1", GPTME_TELEMETRY_ENABLED="false")
    return ["-m", "local/mock", "-w", str(site.cwd), "--name", "race"]


def gptme_store(site: Site, messages: Messages) -> list[str]:
    lines = (json.dumps(message | {"timestamp": stamp(i)}) + "\n" for i, message in enumerate(messages))
    site.write(".local/share/gptme/logs/race/conversation.jsonl", "".join(lines))
    return []


def elia(site: Site) -> list[str]:
    settings = f'default_model = "mock"\n[[models]]\nid = "mock"\nname = "openai/mock"\napi_base = "{site.url}"\n'
    site.write(".config/elia/config.toml", settings)
    return []


def elia_store(site: Site, messages: Messages) -> list[str]:
    rows = [{"role": "system", "content": "Be helpful."}, *messages]
    with closing(sqlite3.connect(site.home / ".local/share/elia/elia.sqlite")) as db, db:
        db.executescript("delete from message; delete from chat")
        db.execute("insert into chat (id, model, title, archived) values (1, 'mock', 'stored', 0)")
        db.executemany(
            "insert into message (chat_id, role, content, timestamp, meta, model) values (1, ?, ?, ?, '{}', 'mock')",
            [(row["role"], row["content"], stamp(i)) for i, row in enumerate(rows)],
        )
    return []


def vibe(site: Site) -> list[str]:
    site.env.update(VIBE_HOME=str(site.home / "vibe"), VIBE_TEST_DISABLE_KEYRING="1", VIBE_TEST_DISABLE_MODEL_PROBE="1")
    site.write(
        "vibe/config.toml",
        f"""active_model = "mock"
enable_telemetry = false
enable_update_checks = false
enable_auto_update = false
enable_connectors = false
enable_notifications = false
experiments = {{ enable = false }}
providers = [{{ name = "mock", api_base = "{site.url}", api_key_env_var = "OPENAI_API_KEY" }}]
models = [{{ name = "mock", alias = "mock", provider = "mock", max_context_length = {WINDOW} }}]
""",
    )
    return []


def stamp(index: int) -> str:
    return str(datetime(2025, 1, 1) + timedelta(seconds=index))


# No `store`: llm and aider reload a conversation without showing it; vibe has no import.
PEERS = {
    peer.name: peer
    for peer in (
        Peer("ctxchat", None, ctxchat, ctxchat_store, once=lambda args: ["run", *args, "hi"]),
        Peer("llm", "llm==0.36", llm, once=lambda args: [*args[1:], "hi"]),
        Peer("aider", "aider-chat==0.86.2", aider),
        Peer("gptme", "gptme==0.35.1", gptme, gptme_store, forget=".local/share/gptme/logs"),
        Peer("elia", "elia-chat==1.10.0", elia, elia_store, submit="\n", pick=(("stored", "\t"), ("1 / 1", "\r"))),
        Peer("vibe", "mistral-vibe==3.0.2", vibe, pythons=("3.12", "3.13")),
    )
}
