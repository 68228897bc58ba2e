"""`ctxchat login NAME` signs in through the browser, and `ctxchat logout NAME` revokes and forgets that sign-in."""

import asyncio
import json
import sys
import threading
from argparse import Namespace
from contextlib import suppress
from functools import partial

from ctxchat.agent.sign_ins import service_named
from ctxchat.cli import status
from ctxchat.cli.wiring import load
from ctxchat.config.home import Home
from ctxchat.core.environment import without_keys
from ctxchat.core.error import ChatError
from ctxchat.core.text import printable
from ctxchat.signin.browser import open_page
from ctxchat.signin.listener import Visit
from ctxchat.signin.service import Service

_HOW_TO_PASTE = (
    "If your browser is on another machine, it ends at a page that does not load.\n"
    "Paste that page's address here, and press Enter. Ctrl+C gives up."
)


def main(arguments: Namespace) -> int:
    home = Home.find()
    settings = load(home, arguments).settings
    another_account = arguments.command == "login" and arguments.another_account
    service = service_named(home, settings, arguments.name, another_account=another_account)
    environment = without_keys(settings.key_variables)
    outcome = asyncio.run(_carry_out(arguments.command, service, environment))
    if arguments.json:
        print(json.dumps({"name": arguments.name, "signed_in": arguments.command == "login", "text": outcome}))
    else:
        print(printable(outcome))
    return status.DONE


async def _carry_out(command: str, service: Service, environment: dict[str, str]) -> str:
    if command == "logout":
        return await service.sign_out()
    if service.note:
        _tell(service.note)
    return await service.sign_in(partial(_show, service, environment))


def _show(service: Service, environment: dict[str, str], visit: Visit) -> None:
    _tell(f"Sign in to {service.title} in your browser:\n\n{visit.page}\n\n{_HOW_TO_PASTE}")
    open_page(visit.page, environment)
    threading.Thread(target=_read_pastes, args=(visit, asyncio.get_running_loop()), daemon=True).start()


def _read_pastes(visit: Visit, loop: asyncio.AbstractEventLoop) -> None:
    """Read past stdin's buffer, whose lock a thread that is still waiting would hold when the program ends."""
    with (
        suppress(OSError, RuntimeError),  # there is no input, or the sign-in is over
        open(0, "rb", buffering=0, closefd=False) as typed,
    ):
        for line in typed:
            if line.strip():
                loop.call_soon_threadsafe(_paste, visit, line.decode(errors="replace"))


def _paste(visit: Visit, text: str) -> None:
    try:
        visit.paste(text)
    except ChatError as error:
        _tell(error.text)


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
