"""The tools that only read (read_file, list_files and search_files), and when they ask permission."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from ctxchat.core import traits
from ctxchat.core.text import one_line
from ctxchat.core.tool import Permission, path_need
from ctxchat.tools.files.deadline import in_thread
from ctxchat.tools.files.guard import Guard
from ctxchat.tools.files.listing import list_files
from ctxchat.tools.files.patterns import Glob
from ctxchat.tools.files.reading import read_page
from ctxchat.tools.files.searching import Search, compile_pattern
from ctxchat.tools.files.secrets import holds_secrets
from ctxchat.tools.files.workspace import Workspace
from ctxchat.tools.tool import Arguments, PreparedCall, Tool, built_in

_Count = Annotated[int, Meta(ge=0)]  # models write 0 for "from the start" and for "no limit"
_GlobText = Annotated[str, Meta(max_length=500)]


class _Read(Struct, forbid_unknown_fields=True):
    path: str
    offset: _Count = 1
    limit: _Count = 0


class _List(Struct, forbid_unknown_fields=True):
    path: str = "."
    glob: _GlobText = ""


class _Search(Struct, forbid_unknown_fields=True):
    pattern: str
    path: str = "."
    glob: _GlobText = ""


def read_tools(workspace: Workspace) -> list[Tool]:
    def checked_by(
        check: Callable[[Workspace, Arguments], PreparedCall],
    ) -> Callable[[Arguments], Awaitable[PreparedCall]]:
        return lambda arguments: asyncio.to_thread(check, workspace, arguments)

    return [
        built_in(
            traits.READ_FILE,
            "Read a text, PDF, Word or Excel file. offset (from 1) and limit count lines.",
            _Read,
            checked_by(_read),
        ),
        built_in(traits.LIST_FILES, "List workspace files, recursively.", _List, checked_by(_list)),
        built_in(traits.SEARCH_FILES, "Find lines matching a regex in workspace files.", _Search, checked_by(_search)),
    ]


def _read(workspace: Workspace, arguments: _Read) -> PreparedCall:
    path = workspace.resolve(arguments.path)
    workspace.require_file(path)
    work = partial(read_page, workspace, path, arguments.offset or 1, arguments.limit or None)
    secret = bool(Guard(workspace.root, holds_secrets).find(arguments.path, path))
    return PreparedCall(partial(in_thread, work), _permission(workspace, traits.READ_FILE.name, "Read", path, secret))


def _list(workspace: Workspace, arguments: _List) -> PreparedCall:
    path = workspace.resolve(arguments.path)
    workspace.is_folder(path)
    work = partial(list_files, workspace, path, _glob(arguments.glob))
    permission = _permission(workspace, traits.LIST_FILES.name, "List", path, secret=False)
    return PreparedCall(partial(in_thread, work), permission)


def _search(workspace: Workspace, arguments: _Search) -> PreparedCall:
    path = workspace.resolve(arguments.path)
    pattern = compile_pattern(arguments.pattern)
    glob = _glob(arguments.glob)
    guard = Guard(workspace.root, holds_secrets)
    if workspace.is_folder(path):
        # A folder called .env may be anything, so what counts is whether any file in it would ask.
        targets = [path / "file", *(glob.examples if glob else ())]
        secret = any(holds_secrets(each.as_posix()) for each in targets)
        secret = secret or bool(guard.find(Path(arguments.path, "file"), path / "file"))
    else:
        secret = bool(guard.find(arguments.path, path))
        glob = None
    permission = _permission(
        workspace, traits.SEARCH_FILES.name, "Search", path, secret, arguments.glob if glob else ""
    )
    if permission:
        permission = replace(permission, detail=arguments.pattern)
    return PreparedCall(partial(in_thread, Search(workspace, pattern, path, glob, secret).run), permission)


def _glob(text: str) -> Glob | None:
    return Glob(text) if text.strip() else None


def _permission(
    workspace: Workspace, tool: str, verb: str, path: Path, secret: bool, glob: str = ""
) -> Permission | None:
    name = f"{glob} in {workspace.name(path)}" if glob else workspace.name(path)
    if secret:
        return Permission(tool, f"{verb} {one_line(name, 200)}, which may hold secrets", f"reading {name}")
    if workspace.is_broad:
        title = f"{verb} {one_line(name, 200)}, in a workspace that holds all your files"
        needs = (path_need(tool, name),) if traits.traits_of(tool).path_argument else ()
        return Permission(tool, title, f"reading anything under {workspace.root} but secrets", needs=needs)
    return None
