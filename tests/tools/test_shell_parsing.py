"""The parser against bash itself, in an empty folder and with no program within reach."""

import random
import shutil
import subprocess

import pytest

from ctxchat.tools.shell.parsing import UNKNOWN, parse

PIECES = [*"ab  ;|\n'\"\\#$()`=!{}é", " a ", " b ", "&&", "$(a)", "`b`", "'a b'", '"a b"', " \\\n", " 2>&1", ">a", "$?"]
RECORD = 'PATH=/nowhere; command_not_found_handle() { local IFS=,; printf "%s\\0" "$*" >&9; }; exec 9>&1 >/dev/null\n'


def test_bash_runs_and_writes_nothing_that_the_parser_missed(tmp_path):
    bash, chance, compared = shutil.which("bash"), random.Random(1), 0
    if not bash or subprocess.run([bash, "-c", RECORD + "a"], capture_output=True).stdout != b"a\0":
        pytest.skip("needs bash 4")
    while compared < 300:
        command = "a" + "".join(chance.choices(PIECES, k=chance.randint(1, 7)))
        if (script := parse(command)) is None:
            continue
        compared += 1
        ran = subprocess.run([bash, "-c", RECORD + command], cwd=tmp_path, capture_output=True, input=b"").stdout
        found = [[word.text for word in words] for words in script.commands]
        for words in (each.split(",") for each in ran.decode().split("\0")[:-1]):
            vague = "$?" in command or any(UNKNOWN in "".join(each) or "=" in each[0] for each in found)
            assert words in found or (vague and ("$?" in command or any(words[0] in each for each in found))), command
        for file in tmp_path.iterdir():
            assert "$?" in command or file.name in [word.text for word in script.written], command
            file.unlink()
