import pytest

from ctxchat.config.load import load_settings
from ctxchat.core.error import ChatError


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ("", "mcp.a needs exactly one of command"),
        ('command = "a"\nurl = "http://127.0.0.1/hunter2"', "mcp.a needs exactly one of command"),
        ('url = "127.0.0.1/hunter2"', "mcp.a.url is not an http"),
        ('command = "a"\nheaders = { key = "hunter2" }', "mcp.a.headers has no effect"),
    ],
)
def test_a_server_table_that_cannot_work_is_refused(home, table, complaint):
    home.config.mkdir(exist_ok=True)
    home.config_file.write_text(f"[mcp.a]\n{table}\n")
    with pytest.raises(ChatError, match=complaint) as caught:
        load_settings(home, None, {}, [])
    assert "hunter2" not in caught.value.text
