"""The tools that can change the workspace (edit_file, write_file and shell), and the permission that each asks."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from ctxchat.core import traits
from ctxchat.core.decode import encoding_name
from ctxchat.core.text import plural, storable
from ctxchat.core.tool import Permission, ToolError, path_need
from ctxchat.tools.files.autorun import runs_code
from ctxchat.tools.files.deadline import in_thread
from ctxchat.tools.files.editing import edited, line_at, line_end, rewritten
from ctxchat.tools.files.guard import Guard
from ctxchat.tools.files.secrets import holds_secrets
from ctxchat.tools.files.splicing import Content, Splice, spliced
from ctxchat.tools.files.versions import change_of
from ctxchat.tools.files.workspace import Workspace
from ctxchat.tools.files.writing import LARGEST, Original, load, save
from ctxchat.tools.shell.tool import Background, shell_tool
from ctxchat.tools.showing import as_logged, diff, visible_line
from ctxchat.tools.tool import PreparedCall, Tool, built_in


class _Edit(Struct, forbid_unknown_fields=True):
    path: str
    old: str
    new: str
    all: bool = False


class _Write(Struct, forbid_unknown_fields=True):
    path: str
    content: str


def change_tools(
    workspace: Workspace,
    environment: Callable[[], dict[str, str]],
    seconds: float,
    background: Background | None = None,
) -> list[Tool]:
    async def edit(arguments: _Edit) -> PreparedCall:
        return await asyncio.to_thread(_edit, workspace, arguments)

    async def write(arguments: _Write) -> PreparedCall:
        return await asyncio.to_thread(_write, workspace, arguments)

    editing = "Replace exact text in a file you have read. old must be unique, unless all."
    return [
        built_in(traits.EDIT_FILE, editing, _Edit, edit),
        built_in(traits.WRITE_FILE, "Create a file, or replace one you have read.", _Write, write),
        shell_tool(
            workspace.root,
            partial(_ordinary_name, workspace),
            environment,
            seconds,
            broad=workspace.is_broad,
            background=background,
        ),
    ]


def _ordinary_name(workspace: Workspace, given: str) -> str | None:
    """Return a path's name in the workspace, or None for one that the file tools refuse or ask about."""
    try:
        path = workspace.resolve(given)
    except ToolError:
        return None
    guarded = any(Guard(workspace.root, needs_care).find(given, path) for needs_care in (holds_secrets, runs_code))
    return None if guarded else workspace.name(path)


def _edit(workspace: Workspace, arguments: _Edit) -> PreparedCall:
    original = load(workspace, workspace.resolve(arguments.path))
    name = original.name
    if original.content is None:
        raise workspace.not_found(original.path, "Use list_files to find it, or write_file to make it.")
    text = original.content.text
    splices, starts = edited(name, text, storable(arguments.old), storable(arguments.new), arguments.all)
    where = f"in {len(starts)} places" if len(starts) > 1 else f"at line {line_at(text, starts[0])}"
    done = f"Edited {name} {where}."
    return _prepare(workspace, traits.EDIT_FILE.name, "Edit", arguments.path, original, splices, done)


def _write(workspace: Workspace, arguments: _Write) -> PreparedCall:
    if arguments.path.endswith("/"):
        raise ToolError("is_a_folder", "path names a folder. Give a file's path; missing folders are made.")
    original = load(workspace, workspace.resolve(arguments.path))
    text = storable(arguments.content)
    splices = rewritten(original.content.text, text) if original.content else [Splice(0, 0, text)]
    verb = "Replace" if original.content else "Create"
    done = f"{verb}d {original.name}: {plural(len(text.splitlines()), 'line')}."
    return _prepare(workspace, traits.WRITE_FILE.name, verb, arguments.path, original, splices, done)


def _prepare(
    workspace: Workspace, tool: str, verb: str, given: str, original: Original, splices: list[Splice], done: str
) -> PreparedCall:
    content = original.content or Content()
    data = content.with_splices(original.name, splices)
    if len(data) > LARGEST:
        raise ToolError("bad_arguments", f"{original.name} would be over {LARGEST // 1_000_000} MB.")

    if encoding := encoding_name(content.encoding):
        done += f" It is still in {encoding}."
    if original.other_names:
        done += f" The change also shows under {plural(original.other_names, 'other name')} (hard links)."

    async def run() -> str:
        await in_thread(partial(save, workspace, original, data))
        return done

    name = visible_line(original.name)
    runs = bool(Guard(workspace.root, runs_code).find(given, original.path))
    caution = ", which can make other programs run code" if runs else _caution(workspace, original, given)
    scope = "changing files in the workspace, except secrets and files that run code"
    if caution:
        scope = f"changing the file {name}"
    always_asks = runs or original.other_names > 0
    if content.is_guessed and not all(splice.text.isascii() for splice in splices):
        caution += f", writing non-ASCII characters in {encoding}, which is a guess"
        scope = f"changing the file {name}, also with non-ASCII characters in {encoding}"
        always_asks = True
    text = spliced(content.text, splices)
    old_text = content.text if original.content else None
    shown = diff(original.name, old_text, text, line_end(content.text or text))
    a_rule_may_allow = not always_asks and _ordinary_name(workspace, given) is not None
    needs = (path_need(tool, original.name),) if a_rule_may_allow else ()
    permission = Permission(
        tool,
        f"{verb} {name}{caution}",
        scope,
        shown.hunks,
        diff_of=shown.path,
        beyond_allow_list=always_asks,
        needs=needs,
        ordinary_edit=not caution,
    )
    before = content.data if original.content else None
    return PreparedCall(run, permission, change_of(workspace, original.path, before, data), as_logged(shown))


def _caution(workspace: Workspace, original: Original, given: str) -> str:
    """Return why this file needs a yes of its own, or an empty text if it does not."""
    if Guard(workspace.root, holds_secrets).find(given, original.path):
        return ", which may hold secrets"
    if original.other_names:  # they may lie outside the workspace, as in a package manager's store
        return f", and with it {plural(original.other_names, 'hard link')} to it"
    return ", in a workspace that holds all your files" if workspace.is_broad else ""
