import inspect

import pytest
from textual import events

from ctxchat.tui.internals import TracelessApp, WholePasteParser, keep_pastes_whole

PASTED = "red \x1b[31mtext\r\x1b[2Jand\x1b more\r"
TYPED = f"a\x1b[200~{PASTED}\x1b[201~\r"


@pytest.mark.parametrize("at", range(5, len(TYPED)))
def test_a_paste_is_one_event_wherever_a_read_ends(at):
    parser = WholePasteParser()
    heard = [*parser.feed(TYPED[:at]), *parser.feed(TYPED[at:])]
    assert [each.text if isinstance(each, events.Paste) else each.key for each in heard] == ["a", PASTED, "enter"]


def test_the_driver_reads_the_terminal_with_our_parser(monkeypatch):
    driver = pytest.importorskip("textual.drivers.linux_driver")
    monkeypatch.setattr(driver, "XTermParser", driver.XTermParser)
    keep_pastes_whole()
    assert driver.XTermParser is WholePasteParser
    assert "XTermParser(" in inspect.getsource(driver.LinuxDriver)


async def test_a_crash_is_reported_without_its_local_variables(capfd):
    reported = []

    class Crashing(TracelessApp):
        def on_mount(self):
            key = "sk-pasted"
            raise RuntimeError(len(key))

        def report_crash(self, error):
            reported.append(type(error))

    await Crashing().run_async(headless=True)
    assert set(reported) == {RuntimeError}
    assert "sk-pasted" not in "".join(capfd.readouterr())
