"""`ctxchat import`: conversations from files."""

import sys
from argparse import Namespace
from pathlib import Path

import msgspec

from ctxchat.agent.importing import store_conversation
from ctxchat.cli.stored import open_catalog
from ctxchat.config.home import Home
from ctxchat.core.error import ChatError
from ctxchat.core.session import SessionInfo, session_lines
from ctxchat.core.text import plural, printable
from ctxchat.formats.importing import read_conversations


def main(arguments: Namespace) -> int:
    catalog = open_catalog(Home.find())
    sessions, fresh, status = list[SessionInfo](), 0, 0
    for name in arguments.files:
        try:
            for conversation in read_conversations(Path(name).expanduser()):
                info, is_new = store_conversation(catalog, conversation)
                sessions.append(info)
                fresh += is_new
        except ChatError as error:
            print(f"ctxchat: {printable(error.text)}", file=sys.stderr)
            status = 1
    if arguments.json:
        print(msgspec.json.encode(sessions).decode())
    elif sessions:
        print(session_lines(sessions))
        known = f" {len(sessions) - fresh:,} had been imported before." * (fresh < len(sessions))
        print(
            f"Imported {plural(fresh, 'conversation')}.{known} To go on: ctxchat -r {sessions[-1].id}", file=sys.stderr
        )
    return status
