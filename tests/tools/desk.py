import os

import pytest

from ctxchat.core.tool import ToolError
from ctxchat.tools.files.changing import change_tools
from ctxchat.tools.files.readers import read_tools
from ctxchat.tools.files.workspace import Workspace


async def text_of(prepared):
    output = await prepared.run()
    return output if isinstance(output, str) else output.text


class Desk:
    """The built-in tools over a folder, called as a model would call them."""

    def __init__(self, root, protected=(), seconds=60):
        self.root = root
        self.workspace = Workspace(root, protected)
        tools = [*read_tools(self.workspace), *change_tools(self.workspace, lambda: dict(os.environ), seconds)]
        self.tools = {tool.name: tool for tool in tools}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    async def prepare(self, tool, **arguments):
        return await self.tools[tool].prepare(arguments)

    async def call(self, tool, **arguments):
        prepared = await self.prepare(tool, **arguments)
        assert prepared.permission is None
        return await text_of(prepared)

    async def allowed(self, tool, **arguments):
        prepared = await self.prepare(tool, **arguments)
        assert prepared.permission.tool == tool
        return await text_of(prepared)

    async def refusal(self, tool, **arguments):
        with pytest.raises(ToolError) as caught:
            await self.allowed(tool, **arguments)
        return caught.value

    async def known(self, files):
        """Files that the model has read."""
        self.write(files)
        for name in files:
            await (await self.prepare("read_file", path=name)).run()

    async def failure(self, tool, **arguments):
        with pytest.raises(ToolError) as caught:
            await self.call(tool, **arguments)
        return caught.value.error_type

    async def files(self, **arguments):
        listed = (await self.call("list_files", **arguments)).split("\n")
        return [name for name in listed if not name.endswith(("/", ".]"))]
