import pytest
from textual import events

from ctxchat.tui.paste import WholePasteParser

PASTED = "red \x1b[31mtext\r\x1b[2Jand\x1b more\r"
TYPED = f"a\x1b[200~{PASTED}\x1b[201~\r"


@pytest.mark.parametrize("at", range(5, len(TYPED)))
def test_a_paste_is_one_event_wherever_a_read_ends(at):
    parser = WholePasteParser()
    heard = [*parser.feed(TYPED[:at]), *parser.feed(TYPED[at:])]
    assert [each.text if isinstance(each, events.Paste) else each.key for each in heard] == ["a", PASTED, "enter"]
