"""`ctxchat context`: the panel's figures and the next request, without sending or changing anything."""

import asyncio
import json
from argparse import Namespace

from ctxchat.agent.chat import Chat
from ctxchat.cli.wiring import open_chat
from ctxchat.commands.reports import context_text
from ctxchat.config.home import Home
from ctxchat.core.text import printable
from ctxchat.providers.litellm.client import Worker


def main(arguments: Namespace) -> int:
    home = Home.find()
    chat = open_chat(home, arguments, Worker(home.logs / "worker.log"), writable=False)
    print(asyncio.run(_described(chat, as_json=arguments.json)))
    return 0


async def _described(chat: Chat, *, as_json: bool) -> str:
    chat.begin()
    agent = await chat.agent()
    gauge = agent.panel.gauge()
    if not as_json:
        return printable(context_text(gauge, agent.panel.items()))
    call = agent.panel.request(to_send=False).call
    figures = {name: getattr(gauge, name) for name in ("tokens", "window", "window_source", "budget", "trigger")}
    more = {"estimated": gauge.estimated, "parts": gauge.parts, "messages": call.messages, "tools": call.tools}
    return json.dumps(figures | more, indent=2)
