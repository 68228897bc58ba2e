import pytest

from tests.cli.shell import Shell
from tests.harness import summarise


@pytest.fixture
def shell(server, worker, workspace, monkeypatch, capsys):
    class Shared:
        """A worker of its own would cost each call the seconds that litellm takes to load."""

        def __init__(self, log):
            self.complete = worker.complete

        def start(self):
            pass

        def close(self):
            pass

    monkeypatch.setattr("ctxchat.cli.run.Worker", Shared)
    monkeypatch.setenv("OPENAI_API_BASE", server.url)  # a call that loses its --api-base still stays on loopback
    monkeypatch.chdir(workspace)
    server.respond = summarise
    return Shell(server, workspace, monkeypatch, capsys)
