from ctxchat.agent.recall import Recaller
from ctxchat.core.entry import User
from ctxchat.tools.workspace import Workspace
from tests.harness import filler


async def test_what_was_compacted_comes_back(chat):
    await chat.send("Hello.", "The staging port is 8443.", *filler(10), "/compact")
    recaller = Recaller(chat.agent.engine, Workspace(chat.workspace))
    assert "8443" in (await recaller.search("Which port?"))[0].text
    _, piece = await recaller.for_input(User(text="Which port does staging use?"), 500)
    assert "8443" in piece.text
    assert await recaller.for_input(User(text="ok, go on"), 500) == ([], None)
    assert recaller.tool().name == "recall"
