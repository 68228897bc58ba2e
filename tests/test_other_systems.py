"""What can be checked for Windows without it. `make check` also type-checks for Windows and macOS."""

import subprocess
import sys

# The standard library, Textual and the MCP SDK choose their own modules by the system, so they come first.
WITHOUT_POSIX = """
import asyncio, importlib, os, pkgutil, signal, socket, subprocess, sys, multiprocessing.util
import textual.app, mcp, mcp.server.mcpserver
for name in ("fcntl", "termios", "tty", "pty", "pwd", "grp", "resource"):
    sys.modules[name] = None
for module, names in {
    os: "fork getuid geteuid getgid killpg setsid WNOHANG O_NOFOLLOW O_NONBLOCK",
    signal: "SIGKILL SIGHUP SIGCHLD SIGPIPE SIGWINCH SIGTSTP",
    socket: "AF_UNIX",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
import ctxchat
for found in pkgutil.walk_packages(ctxchat.__path__, "ctxchat."):
    if not found.name.endswith((".__main__", ".shell.guard", ".lingering")):  # programs of their own
        importlib.import_module(found.name)
        print(found.name)
"""


def test_every_module_imports_without_what_only_posix_has():
    done = subprocess.run([sys.executable, "-c", WITHOUT_POSIX], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert {"ctxchat.tui.app", "ctxchat.providers.litellm.warm", "ctxchat.store.lock"} <= set(done.stdout.split())
