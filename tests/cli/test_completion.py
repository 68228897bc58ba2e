"""Shell completion, and faults that nobody foresaw."""

import shutil
import subprocess

import pytest

from ctxchat.cli.main import main


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize(("typed", "offered"), [("re", ["replay"]), ("run --scr", ["--script"])])
def test_bash_completes_commands_and_options(shell, typed, offered):
    script = shell("completion", "bash").out
    words = f"COMP_WORDS=(ctxchat {typed}); COMP_CWORD={len(typed.split())}"
    asking = f'{script}\n{words}; $(complete -p ctxchat | grep -o "_shtab_[a-z_]*"); echo "${{COMPREPLY[@]}}"'
    assert subprocess.run(["bash", "-c", asking], capture_output=True, text=True).stdout.split() == offered


@pytest.mark.parametrize("name", ["zsh", "fish"])
def test_the_other_shells_get_a_script(shell, name):
    assert "summary-model" in shell("completion", name).out


def test_an_unforeseen_fault_is_one_line_and_its_trace_is_in_a_file(home, monkeypatch, capsys):
    monkeypatch.setattr("ctxchat.cli.sessions.open_catalog", lambda home: 1 / 0)
    assert main(["sessions"]) == 1
    assert "Traceback" not in capsys.readouterr().err
    assert "ZeroDivisionError" in (home.logs / "crash.log").read_text()
