"""What is said at the screen: a conversation long enough to compact, and the engine's questions."""

import asyncio

from ctxchat.core.event import Review

SUMMARY = """\
## Intent
Find out why the upload test fails.

## Known
It fails only on CI, where the clock is in UTC.

## Next steps
Pass the zone to `expires_at`."""


async def long_talk(person, server, turns=4):
    for number in range(turns):
        server.script(f"Answer {number}. " + "The runner keeps its clock in UTC, and the laptop does not. " * 9)
        await person.send(f"Question {number}: why does the upload test fail?")


async def ask(person, question):
    asker = person.app.client.front.asker
    asking = asyncio.create_task(asker.review(question) if isinstance(question, Review) else asker.permit(question))
    await person.sees(question.title)
    return asking


def said(request):
    return [message["content"] for message in request.messages if message["role"] == "user"]
