import asyncio
import subprocess
import sys

import pytest

from tests.tools.desk import Desk
from tests.tools.processes import alive, pid_in, until

STUBBORN = "(trap '' TERM; exec sleep 60) & echo $! > pid"


@pytest.fixture
def desk(workspace):
    return Desk(workspace)


async def test_a_failing_command_is_a_result_with_its_status_and_both_streams(desk, workspace):
    result = await desk.allowed("shell", command=r"pwd; printf '\033[31mred\n' >&2; exit 3")
    assert result == f"[Exit status 3.]\n{workspace.resolve()}\nred"
    assert await desk.allowed("shell", command="true") == "[Exit status 0, no output.]"
    assert await desk.allowed("shell", command="kill -9 $$") == "[Exit status 137.]"


async def test_a_command_that_waits_for_input_gets_none(desk):
    result = await desk.allowed("shell", command="cat; read line || echo no input; (: < /dev/tty) || echo no terminal")
    assert "no input" in result and "no terminal" in result


async def test_a_flood_keeps_its_start_and_its_end(desk):
    result = await desk.allowed("shell", command="echo first; yes | head -c 20000000; echo last")
    assert result.startswith("first\n") and result.endswith("\nlast") and "left out" in result
    assert len(result) < 101_000 and "Broken pipe" not in result


async def test_a_timeout_has_an_unknown_outcome_and_the_output_so_far(workspace):
    error = await Desk(workspace, seconds=2).refusal("shell", command=f"{STUBBORN}; echo so far; wait")
    assert (error.error_type, error.retryable) == ("timed_out", False)
    assert "unknown" in error.text and error.text.endswith("so far")
    assert not alive(await pid_in(workspace / "pid"))


async def test_the_model_may_ask_for_more_time_up_to_a_cap(workspace):
    desk = Desk(workspace, seconds=0.01)
    assert await desk.allowed("shell", command="sleep 0.1; echo done", seconds=60) == "done"
    assert "1800 s" in (await desk.prepare("shell", command="true", seconds=10**9)).permission.title


async def test_a_background_job_ends_with_its_command(desk, workspace):
    await desk.allowed("shell", command=STUBBORN)
    assert not alive(await pid_in(workspace / "pid"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its orphans")
async def test_a_daemon_ends_with_its_command(desk, workspace):
    await desk.allowed("shell", command="setsid sh -c 'echo $$ > pid; exec sleep 60' & until [ -s pid ]; do :; done")
    assert not alive(await pid_in(workspace / "pid"))


async def test_a_cancel_ends_the_children(desk, workspace):
    task = asyncio.create_task(desk.allowed("shell", command=f"{STUBBORN}; wait"))
    pid = await pid_in(workspace / "pid")
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and not alive(pid)


async def test_children_do_not_outlive_a_killed_ctxchat(workspace):
    program = (
        "import asyncio, os, pathlib, sys; from ctxchat.tools.shell.process import run_process;"
        "asyncio.run(run_process(sys.argv[1], folder=pathlib.Path(sys.argv[2]), environment=dict(os.environ),"
        " given=b'', seconds=60))"
    )
    with subprocess.Popen([sys.executable, "-c", program, f"{STUBBORN}; wait", workspace]) as parent:
        pid = await pid_in(workspace / "pid")
        parent.kill()
    await until(lambda: not alive(pid))


async def test_redrawn_lines_are_sent_as_a_terminal_would_leave_them(desk):
    bar = r"for n in $(seq 300); do printf '\r%400s %d/300' '' $n; done"
    result = await desk.allowed("shell", command=f"echo first; {bar}; echo; echo last")
    assert result.split() == ["first", "300/300", "last"]


async def test_hidden_characters_in_a_command_are_spelled_out(desk):
    asked = (await desk.prepare("shell", command="rm a #\rls\x1b[K\u200b\ufe0f é")).permission
    assert asked.detail == "rm a #<U+000D>ls<U+001B>[K<U+200B><U+FE0F> é"
    assert (await desk.refusal("shell", command="a\0b")).error_type == "bad_arguments"
