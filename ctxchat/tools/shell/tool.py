"""Defines the shell tool: its arguments, the permission that it asks, and the text of its result."""

import asyncio
import shutil
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from ctxchat.core import traits
from ctxchat.core.text import printable, storable
from ctxchat.core.tool import SILENT_SUCCESS, Permission, ToolError
from ctxchat.tools.shell.parsing import parse
from ctxchat.tools.shell.process import Ends, run_process
from ctxchat.tools.shell.scopes import Coverage, OrdinaryName, coverage_of
from ctxchat.tools.shell.terminal import Terminal
from ctxchat.tools.showing import visible
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in

MOST_SECONDS = 1800  # that a model may ask for
_SHOWN_AFTER_TIMEOUT = 1500  # characters of each end; a failure is meant to be short
_IN_THE_BACKGROUND = "To keep a process running, call shell with background=true."
_IN_ONE_COMMAND = "To use a server, start it with & in the same command that uses it."
_UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_EDITOR": "true", "GIT_TERMINAL_PROMPT": "0"}


class _Shell(Struct, forbid_unknown_fields=True):
    command: str
    seconds: Annotated[int, Meta(ge=0)] = 0


class _ShellWithJobs(_Shell, forbid_unknown_fields=True):
    background: bool = False


class Background(NamedTuple):
    """This lets the shell tool start background jobs."""

    start: Callable[[str, str | list[str], dict[str, str]], Awaitable[Output]]  # a command, its words, its environment
    is_offered: Callable[[], bool]  # whether the request has room to tell the model of jobs


def shell_tool(
    folder: Path,
    name_of: OrdinaryName,
    environment: Callable[[], dict[str, str]],
    usual_limit: float,
    *,
    broad: bool,
    background: Background | None = None,
) -> Tool:
    """Return the tool that runs commands in `folder`.

    A call may ask for more seconds than `usual_limit`, but not for fewer. One yes may cover a family of commands, such
    as every `git status`, and `scopes.py` decides that. It takes `name_of`, which gives None for a path that must be
    asked about by itself, and `broad`, which says that the workspace is as wide as the home folder.
    """

    async def prepare(arguments: _Shell) -> PreparedCall:
        command = arguments.command
        if not command.strip() or storable(command) != command:
            raise ToolError("bad_arguments", "command is empty, or holds a character that no command can.")
        limit = max(usual_limit, min(arguments.seconds, MOST_SECONDS))
        script = await asyncio.to_thread(parse, command)
        coverage = Coverage()
        if script:
            coverage = await asyncio.to_thread(coverage_of, script, folder, name_of, broad=broad)
        if background and isinstance(arguments, _ShellWithJobs) and arguments.background:
            title = "Start a command that keeps running in the background"
            prepared = PreparedCall(lambda: _start(command, environment() | _UNATTENDED, background))
        else:
            title = f"Run a command, for up to {limit:g} s" if limit > usual_limit else "Run a command"
            way = _IN_THE_BACKGROUND if background and background.is_offered() else _IN_ONE_COMMAND
            prepared = prepare_command(command, folder, environment(), limit, way)
        permission = Permission(
            traits.SHELL.name,
            title,
            scope=coverage.family.description if coverage.family else "exactly this command, and no other",
            detail=visible(command),
            language="bash",
            needs=coverage.needs,
            subject="" if coverage.family else command,
            may_change=not coverage.only_looks,
        )
        return replace(prepared, permission=permission)

    shell = "cmd.exe" if sys.platform == "win32" else "shell"
    description = f"Run a {shell} command in the workspace. No stdin; background jobs end with it. seconds: time limit."
    alone = built_in(traits.SHELL, description, _Shell, prepare)
    if background is None:
        return alone
    description = f"Run a {shell} command in the workspace. No stdin. seconds: time limit. background: keep it running."
    tool = built_in(traits.SHELL, description, _ShellWithJobs, prepare)
    return replace(tool, partner=traits.JOB.name, without_partner=alone.definition)


def prepare_command(
    command: str, folder: Path, environment: dict[str, str], seconds: float, way_to_keep: str
) -> PreparedCall:
    """Return a call that runs a command without asking. The user's own `!command` is run with it too.

    `way_to_keep` is said if the command leaves processes behind.
    """
    printed = Ends(Terminal())
    run = partial(_run, command, folder, environment | _UNATTENDED, seconds, printed, way_to_keep)
    return PreparedCall(run, printed=printed.latest)


def _words(command: str) -> str | list[str]:
    bash = None if sys.platform == "win32" else shutil.which("bash")  # models write bash, whatever /bin/sh is
    return [bash, "-c", command] if bash else command


async def _start(command: str, environment: dict[str, str], background: Background) -> Output:
    try:
        return await background.start(command, _words(command), environment)
    except OSError as error:
        raise _not_started(error) from error


def _not_started(error: OSError) -> ToolError:
    return ToolError("failed", f"The command could not start: {error.strerror}.")


async def _run(
    command: str, folder: Path, environment: dict[str, str], seconds: float, printed: Ends, way_to_keep: str
) -> Output:
    try:
        finished = await run_process(
            _words(command),
            folder=folder,
            environment=environment,
            given=b"",
            seconds=seconds,
            merged=True,
            output=printed,
        )
    except OSError as error:
        raise _not_started(error) from error
    output = printable(finished.output).rstrip()
    if finished.status is None:
        raise _timed_out(seconds, output, way_to_keep)
    if finished.left_children:
        remark = f"[The processes that this left running were ended. {way_to_keep}]"
        output = f"{output}\n{remark}" if output else remark
    # The status comes first, where a preview of a long result still shows it.
    if finished.status:
        return Output(f"[Exit status {finished.status}.]\n{output}".rstrip(), exit_status=finished.status)
    return Output(output or SILENT_SUCCESS, exit_status=0)


def _timed_out(seconds: float, output: str, way_to_keep: str) -> ToolError:
    text = f"Stopped after {seconds:g} s. Its outcome is unknown: check what it did before you run it again."
    if seconds < MOST_SECONDS:
        text += f" seconds may be up to {MOST_SECONDS}."
    text += f" {way_to_keep}"
    if len(output) > 2 * _SHOWN_AFTER_TIMEOUT:
        output = f"{output[:_SHOWN_AFTER_TIMEOUT]}\n[…]\n{output[-_SHOWN_AFTER_TIMEOUT:]}"
    text += f" Output so far:\n{output}" if output else " It printed nothing."
    return ToolError("timed_out", text)
