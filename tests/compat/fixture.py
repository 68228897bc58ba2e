"""What the first release wrote and printed, and the way to put its home back into use."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

FIXTURE = Path(__file__).with_name("first-release")
RECORDED_IN = Path("/tmp/ctxchat-sample")  # the same on any machine, since the fixture holds it
SECRET = "first release"  # of the server that signed its reasoning and summaries


def recorded(name):
    return json.loads((FIXTURE / f"{name}.json").read_text("utf-8"))


def move_in(home, workspace, server):
    """Only the workspace's path and the server's port differ from the recording."""
    shutil.copytree(FIXTURE / "home", home.data)
    server.sign_with(SECRET)
    origin = recorded("home")["origin"]
    home.config_file.write_text(home.config_file.read_text().replace(origin, server.origin))
    with closing(sqlite3.connect(home.data / "ctxchat.db")) as database, database:
        for table in ("sessions", "memories"):
            database.execute(f"UPDATE {table} SET workspace = ? WHERE workspace != ''", (str(workspace),))
