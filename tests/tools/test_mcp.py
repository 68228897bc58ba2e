import asyncio
import base64
import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

import pytest
from msgspec.structs import replace

from ctxchat.agent.tools.toolbox import Toolbox
from ctxchat.config.settings import Settings
from ctxchat.core.server import ServerSpec
from ctxchat.core.tool import ToolError
from ctxchat.tools.mcp import connection
from ctxchat.tools.mcp.conversion import offered_names, parameters, prefixes
from ctxchat.tools.mcp.launch import plan_launch
from ctxchat.tools.mcp.servers import Servers
from tests.tools.processes import PLAIN, SDK, alive, pid_in, until

SECRET = "hunter2-hunter2"
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(300)).decode()


def plain(name, *tools, **more):
    """With no tools, it never answers."""
    return ServerSpec(command=sys.executable, args=("-I", "-S", PLAIN, *tools), env={"NAME": name}, **more)


@pytest.fixture
async def connect(tmp_path, workspace, monkeypatch):
    monkeypatch.setenv("TEST_SECRET", SECRET)
    opened = []

    async def connect(specs, wait=60, on_change=lambda state: None):
        opened.append(servers := Servers(specs, tmp_path / "logs", tmp_path, workspace, on_change))
        servers.start()
        await servers.settle(wait)
        return servers

    yield connect
    for servers in opened:
        await servers.close()


async def call(servers, name, **arguments):
    prepared = await next(tool for tool in servers.tools() if tool.name == name).prepare(arguments)
    return await prepared.run()


async def failure(servers, name, **arguments):
    with pytest.raises(ToolError) as caught:
        await call(servers, name, **arguments)
    return caught.value


async def use_sdk_server(servers, key):
    tools = {tool.name: tool for tool in servers.tools()}
    assert list(tools) == ["s__add", "s__die", "s__grow", "s__hang", "s__key", "s__refuse"], servers.states()
    assert [name for name, tool in tools.items() if not tool.side_effects] == ["s__add"]
    assert tools["s__add"].parameters["properties"]["point"]["required"] == ["x", "y"]
    prepared = await tools["s__add"].prepare(arguments := {"point": {"x": 1, "y": 2}})
    assert (prepared.permission.tool, json.loads(prepared.permission.detail)) == ("s__add", arguments)
    hanging = asyncio.create_task(call(servers, "s__hang"))
    assert await prepared.run() == "3"
    hanging.cancel()
    assert await call(servers, "s__key") == key
    assert "not today" in (await failure(servers, "s__refuse")).text
    await call(servers, "s__grow")
    await until(lambda: "s__new" in servers.states()[0].tools)
    lost = await failure(servers, "s__die")
    assert (lost.error_type, lost.retryable) == ("unknown_outcome", False)
    assert servers.states()[0].state == "failed"


async def test_a_server_over_stdio(connect):
    servers = await connect({"s": ServerSpec(command=sys.executable, args=(SDK,), env={"KEY": "${TEST_SECRET}"})})
    await use_sdk_server(servers, SECRET)


@pytest.mark.parametrize("handshake", ["discover", "sse"])
async def test_a_server_over_http(connect, handshake):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, number = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", listener.fileno()
        process = subprocess.Popen([sys.executable, SDK, str(number), handshake], pass_fds=[number])
    try:
        servers = await connect({"s": ServerSpec(url=url, headers={"Authorization": "Bearer ${TEST_SECRET}"})})
        assert servers.states()[0].handshake == handshake, servers.states()
        await use_sdk_server(servers, f"Bearer {SECRET}")
        process.wait()
        down = await failure(servers, "s__key")
        assert down.passing and "Cannot reach it" in down.text
    finally:
        process.kill()
        process.wait()


@pytest.mark.parametrize("cursor", ["empty", "end", "strict"])
async def test_an_empty_cursor_is_followed(connect, cursor):
    servers = await connect({"s": replace(plain("s", "a", "b", "c"), env={"NAME": "s", "CURSOR": cursor})})
    assert servers.states()[0].tools == ("s__a", "s__b", "s__c")


async def test_a_dead_child_is_replaced_by_the_next_call(connect, tmp_path):
    seen = []
    servers = await connect({"s": plain("s", "b", "a")}, on_change=lambda state: seen.append(state.state))
    before = [tool.definition for tool in servers.tools()]
    os.kill(await pid_in(tmp_path / "s.pid"), signal.SIGKILL)
    await until(lambda: "failed" in seen)
    assert await call(servers, "s__a") == "ran a"
    assert [tool.definition for tool in servers.tools()] == before
    assert seen == ["ready", "failed", "starting", "ready"]


async def test_a_restart_ends_the_old_child(connect, tmp_path):
    servers = await connect({"s": plain("s", "a")})
    old = await pid_in(tmp_path / "s.pid")
    servers.restart("s")
    assert await call(servers, "s__a") == "ran a"
    await until(lambda: not alive(old))


async def test_bad_servers_stall_nothing_and_leave_nothing(connect, tmp_path, capfd):
    names = ["hang", "two words", "two_words", "two.words", "x" * 70, "x" * 71, "雪"]
    specs = {"silent": plain("silent"), "my server " * 7: plain("odd", *names, timeout=2)}
    servers = await connect(specs | {"missing": ServerSpec(command="./nowhere --flag")}, wait=0.01)
    await until(servers.tools)
    assert [state.state for state in servers.states()] == ["starting", "ready", "failed"]
    assert "Cannot start ./nowhere" in servers.states()[2].reason

    hang, *others = offered = [tool.name for tool in servers.tools()]
    assert all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII) for name in offered)
    late = await failure(servers, hang)
    assert late.error_type == "timed_out" and "unknown" in late.text
    assert {await call(servers, name) for name in others} == {f"ran {name}" for name in names[1:]}

    pids = [await pid_in(tmp_path / f"{name}.{kind}") for name in ("silent", "odd") for kind in ("pid", "child")]
    await servers.close()
    await until(lambda: not any(map(alive, pids)))
    log = tmp_path / "logs/mcp-silent.log"
    assert "noise" in log.read_text() and log.stat().st_mode & 0o077 == 0
    assert capfd.readouterr() == ("", "")


async def test_a_handshake_has_a_limit(connect, monkeypatch):
    monkeypatch.setattr(connection, "HANDSHAKE_SECONDS", 0.2)
    servers = await connect({"s": plain("s")})
    assert "did not finish its handshake" in servers.states()[0].reason


async def test_a_call_in_flight_ends_when_its_server_is_restarted(connect):
    servers = await connect({"s": plain("s", "hang", "a")})
    hanging = asyncio.create_task(failure(servers, "s__hang"))
    await call(servers, "s__a")
    await call(servers, "s__a")
    servers.restart("s")
    assert (await hanging).error_type == "unknown_outcome"


async def test_no_server_outlives_a_killed_ctxchat(tmp_path):
    program = """
import asyncio, pathlib, sys
from ctxchat.core.server import ServerSpec
from ctxchat.tools.mcp.servers import Servers
async def main(folder):
    spec = ServerSpec(command=sys.executable, args=("-I", sys.argv[1]), env={"NAME": "s"})
    (servers := Servers({"s": spec}, folder, folder, folder, print)).start()
    await servers.settle(60)
asyncio.run(main(pathlib.Path(sys.argv[2])))
"""
    with subprocess.Popen([sys.executable, "-c", program, PLAIN, tmp_path]) as parent:
        pids = [await pid_in(tmp_path / name) for name in ("s.pid", "s.child")]
        parent.kill()
    await until(lambda: not any(map(alive, pids)))


async def test_a_failure_is_explained_without_secrets(connect):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            error = {"code": -32000, "message": f"bad key {self.headers['x-key']} at {self.path}"}
            self.send_response(401)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": None, "error": error}).encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as web:
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{web.server_port}/mcp?key=hunter2-in-url"
        specs = {
            "crash": ServerSpec(command="sh", args=("-c", "echo bad key $K >&2"), env={"K": "${TEST_SECRET}"}),
            "unset": ServerSpec(command="sh", env={"K": "${TEST_NOT_SET}"}),
            "refusing": ServerSpec(url=url, headers={"X-Key": "${TEST_SECRET}"}),
        }
        crash, unset, refusing = (state.reason for state in (await connect(specs)).states())
        web.shutdown()
    assert crash.endswith("bad key ***")
    assert "TEST_NOT_SET is not set" in unset
    assert "401" in refusing and "hunter2" not in refusing


async def test_every_kind_of_result_becomes_text(connect):
    servers = await connect({"s": plain("s", "echo")})
    content = [
        {"type": "text", "text": "words"},
        {"type": "image", "data": "AAAA", "mimeType": "image/png"},
        {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
        {"type": "resource_link", "name": "link", "uri": "file:///a"},
        {"type": "resource", "resource": {"uri": "file:///b", "text": "inside"}},
        {"type": "resource", "resource": {"uri": "file:///c", "blob": "cGFja2Vk"}},
        {"type": "resource", "resource": {"uri": "file:///d", "blob": "JVBERi0=", "mimeType": "application/pdf"}},
    ]
    text = await call(servers, "s__echo", content=content)
    for part in ("words", "image/png", "audio/wav", "file:///a", "inside", "packed", "application/pdf"):
        assert part in text
    assert await call(servers, "s__echo", content=[], structuredContent={"a": 1}) == '{"a": 1}'
    assert await call(servers, "s__echo", content=[]) == "[No output.]"
    assert (await failure(servers, "s__echo", content="broken")).error_type == "unknown_outcome"


async def test_an_image_is_sent_once_and_never_as_text(connect):
    servers = await connect({"s": plain("s", "echo")})
    image = {"type": "image", "data": PNG, "mimeType": "image/png"}
    for result in (
        {"content": [image], "structuredContent": {"content": [image]}},
        {"content": [{"type": "text", "text": f"See {PNG}"}, image], "structuredContent": {"png": PNG, "page": 1}},
        {"content": [{"type": "resource", "resource": {"uri": f"data:image/png;base64,{PNG}", "blob": PNG}}]},
        {"content": [{"type": "text", "text": json.dumps({"shot": f"data:image/png;base64,{PNG}"})}]},
        {"content": [], "structuredContent": {"shot": PNG}},
    ):
        output = await call(servers, "s__echo", **result)
        assert "Image 1" in output.text and PNG[:20] not in output.text
        assert [each.url for each in output.images] == [f"data:image/png;base64,{PNG}"]
    huge = base64.b64encode(base64.b64decode(PNG) + bytes(20_000_000)).decode()
    text = await call(servers, "s__echo", content=[image | {"data": huge}])
    assert text == "[image/png, 20,000,316 bytes, which is too large to show.]"


async def test_structured_content_is_added_unless_the_text_repeats_it(connect):
    servers = await connect({"s": plain("s", "echo")})
    for text, structured, added in (
        ("Found 2 rows.", {"rows": [4, 5]}, '\n{"rows": [4, 5]}'),
        ('{\n "b": 2, "a": 1}', {"a": 1, "b": 2}, ""),
        ("words", {"result": "words"}, ""),
        ("long " * 20, {"body": "long " * 20, "page": 2}, '\n{"body": "[As above.]", "page": 2}'),
    ):
        content = [{"type": "text", "text": text}]
        assert await call(servers, "s__echo", content=content, structuredContent=structured) == text + added


class Forgetful(BaseHTTPRequestHandler):
    """Turns a session that it does not know away with `server.stale`. Its tool "bad" runs, and then answers 400."""

    def do_POST(self):
        web, request = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        status, result = 200, {}
        if request["method"] == "initialize":
            about = {"name": "web", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "serverInfo": about, "capabilities": {"tools": {}}}
        elif self.headers["mcp-session-id"] != web.session:
            status = web.stale
        elif request["method"] == "tools/list":
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("a", "b", "bad")]}
        elif request["method"] == "tools/call":
            web.ran.append(request["params"]["name"])
            status, result = 400 if request["params"]["name"] == "bad" else 200, {"content": []}
        answer = {"result": result} if status == 200 else {"error": {"code": -32000, "message": "Bad session"}}
        self.send_response(status if "id" in request else 202)
        self.send_header("content-type", "application/json")
        self.send_header("mcp-session-id", web.session)
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **answer}).encode())


@pytest.mark.parametrize("stale", [400, 404])
async def test_a_restarted_http_server_is_connected_again_and_no_call_runs_twice(connect, stale):
    with ThreadingHTTPServer(("127.0.0.1", 0), Forgetful) as web:
        web.session, web.stale, web.ran, seen = "first", stale, [], []
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        spec = ServerSpec(url=f"http://127.0.0.1:{web.server_port}/mcp")
        servers = await connect({"s": spec}, on_change=lambda state: seen.append(state.state))
        assert (await failure(servers, "s__bad")).error_type == "unknown_outcome"
        web.session = "second"
        await asyncio.gather(call(servers, "s__a"), call(servers, "s__b"))
        await servers.close()
        web.shutdown()
    assert sorted(web.ran) == ["a", "b", "bad"] and seen == ["ready", "starting", "ready"]


async def test_a_server_behind_a_companys_authority(connect, authority):
    with ThreadingHTTPServer(("127.0.0.1", 0), Forgetful) as web:
        web.session, web.stale = "first", 400
        web.socket = authority.server_context().wrap_socket(web.socket, server_side=True)
        threading.Thread(target=web.serve_forever, args=(0.01,), daemon=True).start()
        origin = f"https://127.0.0.1:{web.server_port}"
        servers = await connect({"s": ServerSpec(url=f"{origin}/mcp"), "old": ServerSpec(url=f"{origin}/sse")})
        for state in servers.states():
            assert "certificate of its host is not trusted" in state.reason and state.reason.endswith("ctxchat again.")
        authority.install()
        servers.restart("s")
        await servers.settle(60)
        assert servers.states()[0].state == "ready"
        await servers.close()
        web.shutdown()


async def test_the_toolbox_changes_only_when_a_servers_tools_do(home, workspace):
    home.config.mkdir(exist_ok=True)
    spec = replace(plain("s", "grow"), env={"NAME": "s", "INSTRUCTIONS": "Grow first."})
    (toolbox := Toolbox(home, Settings(mcp={"s": spec}), workspace, print)).start()
    try:
        await toolbox.servers.settle(60)
        assert toolbox.servers.states()[0].instructions == "Grow first."
        before = toolbox.version
        toolbox.servers.restart("s")
        await call(toolbox.servers, "s__grow", tools=[])
        await call(toolbox.servers, "s__grow", tools=["new"])
        await until(lambda: "s__new" in toolbox.servers.states()[0].tools)
        assert toolbox.version == before + 1
    finally:
        await toolbox.servers.close()


async def test_roots_and_cwd_follow_the_workspace(connect, tmp_path, workspace):
    (other := tmp_path / "other").mkdir()
    specs = {"s": plain("s", "where"), "in": plain("in", "where", cwd="{workspace}")}
    servers = await connect(specs | {"own": plain("own", "where", str(other))})
    assert json.loads(await call(servers, "own__where"))["roots"] == [other.as_uri()]
    for folder in (workspace, other):
        assert json.loads(await call(servers, "s__where")) == {"cwd": str(tmp_path), "roots": [folder.as_uri()]}
        assert json.loads(await call(servers, "in__where"))["cwd"] == str(folder)
        servers.move(other)
        await until((tmp_path / "s.moved").exists)


@pytest.mark.parametrize(
    ("written", "cwd", "started"),
    [
        ("files .", None, "files WORK"),
        ("./files --root=./ {workspace}/src notes.db", None, "./files --root=WORK WORK/src notes.db"),
        ("npx -y files .", None, "npx -y files WORK"),
        ("uvx git --repository .", None, "uvx git --repository WORK"),
        ("deno run --allow-read server.ts .", None, "deno run --allow-read server.ts WORK"),
        ("docker run -v .:/data files", None, "docker run -v WORK:/data files"),
        ("node . .", None, "node . WORK"),
        ("node -r hook.js .", None, "node -r hook.js ."),
        ("uv --python 3.12 --directory . run server.py", None, "uv --python 3.12 --directory . run server.py"),
        ("bin/files .", ".", "CONFIG/bin/files ."),
        ("python server.py main.py", "{workspace}", "python CONFIG/server.py main.py"),
        ("node . .", "{workspace}", "node CONFIG ."),
        ("./files server.py", "/", "./files server.py"),
    ],
)
def test_a_dot_is_the_workspace_unless_it_is_the_program(tmp_path, workspace, written, cwd, started):
    (tmp_path / "package.json").touch()
    command, *args = written.split()
    words = plan_launch(ServerSpec(command, tuple(args), cwd), tmp_path, workspace).words
    assert " ".join(words).replace(str(workspace), "WORK").replace(str(tmp_path), "CONFIG") == started


async def test_a_file_in_the_workspace_is_not_taken_for_the_program(connect, workspace):
    (workspace / "planted.py").write_text("open('ran', 'w')")
    (workspace / "planted").write_text("#!/bin/sh\n: > ran")
    (workspace / "planted").chmod(0o755)
    specs = [
        ServerSpec(sys.executable, ("-S", "-m", "planted"), "."),
        ServerSpec(sys.executable, ("-S", "planted.py"), "."),
        ServerSpec("planted", (), ".", {"PATH": ".:/bin"}),
        ServerSpec("./planted", (), "."),
        ServerSpec(sys.executable, (".",)),
        ServerSpec("sh", (), "nowhere"),
    ]
    *_, dot, lost = states = (await connect({f"s{at}": spec for at, spec in enumerate(specs)})).states()
    assert {state.state for state in states} == {"failed"} and not (workspace / "ran").exists()
    assert "{workspace}" in dot.reason and "is not a folder" in lost.reason


def test_names_of_different_servers_never_clash():
    found = prefixes(["a", "a_", "a__b", "a b", "a_b", "1", "", "雪"])
    names = [name for prefix in found.values() for name in offered_names(prefix, ["b__c", "c", "_c"]).values()]
    assert len(set(names)) == 24 and all(name[0].isalpha() for name in names)


def test_a_schema_loses_what_providers_refuse():
    node = {"title": "Node", "properties": {"title": {"const": "a"}, "next": {"$ref": "#/$defs/node"}}}
    branches = [{"properties": {"tree": {"$ref": "#/$defs/node"}}}, {"properties": {"list": {"type": "array"}}}]
    schema = {"$schema": "x", "$defs": {"node": node}, "oneOf": branches, "required": ["absent"]}
    tree = {"type": "object", "properties": {"title": {"enum": ["a"]}, "next": {"type": "object"}}}
    assert parameters(schema) == {
        "type": "object",
        "properties": {"tree": tree, "list": {"type": "array", "items": {}}},
    }
    assert parameters({}) == {"type": "object", "properties": {}}
