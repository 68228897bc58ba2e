import subprocess
import sys

from ctxchat.api.client import Client
from ctxchat.cli.demo import open_demo
from ctxchat.cli.recording import DemoRecording
from ctxchat.tui.app import ChatApp
from tests.tui.person import Person


def test_the_demo_offloads_warns_compacts_and_recalls(shell, home, workspace):
    done = shell("demo", "--json")
    kinds = [event["type"] for event in done.events]
    assert done.status == 0 and "error" not in kinds
    assert kinds.index("offload") < kinds.index("warning") < kinds.index("compaction")
    assert all(event["success"] for event in done.of("tool_result"))
    (compaction,) = done.of("compaction")
    assert compaction["summary"].startswith(DemoRecording.read().summary.strip())
    assert any('delimiter=";"' in hit["text"] for hit in done.of("recall")[-1]["hits"])
    assert not home.data.exists() and not list(workspace.iterdir())


def test_the_demo_says_what_it_is_and_needs_neither_litellm_nor_a_socket():
    code = (
        "import sys; from ctxchat.cli.main import main\n"
        "def refuse(event, _): assert event not in ('socket.connect', 'subprocess.Popen'), event\n"
        "sys.addaudithook(refuse); assert main(['demo']) == 0 and 'litellm' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", code], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("This is a recording") and "The recording ends here" in done.stdout


async def test_on_the_screen_it_plays_and_tells_whoever_types_that_it_is_a_recording(tmp_path):
    recording = DemoRecording.read()
    chat = open_demo(tmp_path, recording, paced=False)
    async with ChatApp(Client(chat), demo=[(0, recording.turns[0].say)]).run_test(size=(120, 40)) as pilot:
        person = Person(pilot)
        await person.sees("84 batches")
        await person.send("Who are you?")
        await person.sees("no model read that")
        await person.send("/setup")
        await person.sees("This is a recording. For a real model")
    chat.runtime.catalog.database.close()
