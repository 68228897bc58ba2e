import pytest

from ctxchat.core.tool import ToolError
from tests.tools.desk import Desk, text_of

CALLS = [("read_file", {}), ("list_files", {}), ("search_files", {"pattern": "private"})]


@pytest.fixture
def desk(workspace):
    desk = Desk(workspace)
    desk.write({"../workspace-other/note": "private", "inside": "public"})
    return desk


@pytest.mark.parametrize(("tool", "more"), CALLS)
async def test_no_path_leads_outside(desk, tool, more, monkeypatch):
    other = desk.root.with_name("workspace-other")
    monkeypatch.setenv("HOME", str(other))
    (desk.root / "file").symlink_to(other / "note")
    (desk.root / "folder").symlink_to(other)
    (desk.root / "loop").symlink_to("loop")
    for path in ("..", "../missing", str(other / "note"), "file", "folder/note", "loop/../folder/note", "~/note"):
        assert await desk.failure(tool, path=path, **more) == "no_permission", path


async def test_walks_leave_out_links_to_the_outside_and_do_not_go_round(desk):
    (desk.root / "file").symlink_to("../workspace-other/note")
    (desk.root / "folder").symlink_to("../workspace-other")
    (desk.root / "again").symlink_to(".")
    (desk.root / "broken").symlink_to("missing")
    (desk.root / "alias").symlink_to("inside")
    assert await desk.call("list_files") == "again/\nalias\ninside"
    assert await desk.call("search_files", pattern="p") == "alias:1: public\ninside:1: public"


async def test_a_workspace_may_itself_be_a_link(desk, tmp_path):
    (tmp_path / "link").symlink_to(desk.root)
    assert await Desk(tmp_path / "link").call("read_file", path=str(tmp_path / "link/inside")) == "public"


@pytest.mark.parametrize(("tool", "more"), CALLS)
@pytest.mark.parametrize("target", ["../workspace-other/note", ".env"])
async def test_a_file_that_became_a_link_after_the_check_is_refused(desk, tool, more, target):
    desk.write({".env": "private"})
    prepared = await desk.prepare(tool, path="inside", **more)
    (desk.root / "inside").unlink()
    (desk.root / "inside").symlink_to(target)
    with pytest.raises(ToolError):
        await prepared.run()


@pytest.mark.parametrize(
    "name",
    [
        ".env",
        "app/.ENV.local",
        "prod.env",
        "id_ed25519",
        "tls.key",
        "a.pem.bak",
        ".aws/config",
        ".git/config",
        "secrets.yml",
    ],
)
async def test_a_secret_file_asks_first(desk, name):
    desk.write({name: "TOKEN=1"})
    (desk.root / "alias").symlink_to(name)
    for path in (name, "alias"):
        for prepared in (
            await desk.prepare("read_file", path=path),
            await desk.prepare("search_files", path=path, pattern="TOK"),
        ):
            assert name in prepared.permission.title and name in prepared.permission.scope
            assert "TOKEN=1" in (await prepared.run()).text
    assert "TOKEN" not in await desk.call("search_files", pattern="TOK")


@pytest.mark.parametrize("name", [".env.example", "id_rsa.pub", "secrets.py", "keyboard.txt", ".env/lib/site.py"])
async def test_its_harmless_neighbours_do_not(desk, name):
    desk.write({name: "text"})
    assert await desk.call("read_file", path=name) == "text"


async def test_a_search_says_what_it_skipped_and_asks_when_aimed_at_secrets(desk):
    desk.write({".env": "TOKEN=1", ".ssh/notes": "TOKEN=2", "a.pem": "TOKEN=3"})
    assert "3 files that may hold secrets: .env, a.pem, .ssh/notes" in await desk.call("search_files", pattern="T")
    for aim, found in [({"glob": ".env*"}, ".env:1: TOKEN=1"), ({"path": ".ssh"}, ".ssh/notes:1: TOKEN=2")]:
        prepared = await desk.prepare("search_files", pattern="TOKEN", **aim)
        assert prepared.permission and await text_of(prepared) == found


@pytest.mark.parametrize(("tool", "more"), CALLS)
@pytest.mark.parametrize("below", ["", "me"])
async def test_every_read_asks_when_the_workspace_holds_the_home_folder(desk, tool, more, below, monkeypatch):
    monkeypatch.setenv("HOME", str(desk.root / below))
    desk.write({".env": "x"})
    asked = (await desk.prepare(tool, path="inside", **more)).permission
    assert str(desk.root) in asked.scope
    assert asked.scope != (await desk.prepare("read_file", path=".env")).permission.scope
