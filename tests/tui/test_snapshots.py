"""Each screen's text. After a change that is meant: pytest tests/tui --snapshot-update."""

import re
import time

import pytest

from ctxchat.core.event import Review
from ctxchat.core.tool import Permission
from tests.server import Reply
from tests.tui.talk import SUMMARY, ask, long_talk

pytestmark = pytest.mark.parametrize("size", [(120, 40), (80, 24)], ids=["120x40", "80x24"])

REPLY = "Pass the **zone**:\n\n```python\nnow = datetime.now(UTC)\n```\n\n| runner | 时区 |\n|---|---|\n| CI | UTC |"
DIFF = "@@ -7,1 +7,1 @@\n-now = datetime.now()\n+now = datetime.now(UTC)"


@pytest.fixture(autouse=True)
def one_day(monkeypatch):
    """The request holds the date, and some dates take more tokens than others."""
    noon = time.localtime(time.mktime((2026, 3, 2, 12, 0, 0, 0, 0, -1)))
    monkeypatch.setattr(time, "localtime", lambda *_: noon)


async def test_an_empty_session(sit, size, snapshot):
    async with sit(size=size) as person:
        assert person.picture() == snapshot(name="chat")
        await person.press(*"/c")
        assert person.picture() == snapshot(name="completion")
        await person.press("ctrl+u", "f1")
        assert person.picture() == snapshot(name="help")
        await person.press("f5")
        assert person.picture() == snapshot(name="commands")
        await person.press("escape")
        await person.send("/theme")
        assert person.picture() == snapshot(name="theme")


async def test_a_conversation(sit, size, snapshot, server, workspace):
    (workspace / "ci.log").write_text("FAILED test_upload\n")
    async with sit(size=size, window=8000) as person:
        await long_talk(person, server)
        server.script(SUMMARY, Reply(calls=[("read_file", {"path": "ci.log"})]), REPLY)
        await person.send("/compact keep:2 messages", "How do I fix it?")
        assert person.picture() == snapshot(name="chat")
        await person.press("f2")
        assert person.picture() == snapshot(name="context")
        await person.press("end", "o")
        assert person.picture() == snapshot(name="viewer")
        await person.press("f3")
        assert re.sub(r"1 minute ago", "    just now", person.picture()) == snapshot(name="sessions")


async def test_a_warning(sit, size, snapshot):
    async with sit(size=size, config="[limits]\ntotal_tokens = 100000\nwarn_at = 0.001") as person:
        assert person.picture() == snapshot
        await person.press("escape")
        assert "▲" not in person.screen


async def test_questions(sit, size, snapshot):
    permission = Permission("edit_file", "Change upload.py", "any change in the workspace", DIFF, diff_of="upload.py")
    async with sit(size=size) as person:
        for name, question in (("permission", permission), ("review", Review("Use this?", SUMMARY, "9k → 1k"))):
            asking = await ask(person, question)
            if question is permission:
                await person.press("right")
            assert person.picture() == snapshot(name=name)
            await person.press("enter")
            await asking
            await person.settle()
