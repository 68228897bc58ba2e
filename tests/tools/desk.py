import pytest

from ctxchat.core.tool import ToolError
from ctxchat.tools.files import read_tools
from ctxchat.tools.workspace import Workspace


class Desk:
    """The read tools over a folder, called as a model would call them."""

    def __init__(self, root):
        self.root = root
        self.workspace = Workspace(root)
        self.tools = {tool.name: tool for tool in read_tools(self.workspace)}

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    async def job(self, tool, **arguments):
        return await self.tools[tool].prepare(arguments)

    async def call(self, tool, **arguments):
        job = await self.job(tool, **arguments)
        assert job.permission is None
        return await job.run()

    async def failure(self, tool, **arguments):
        with pytest.raises(ToolError) as caught:
            await self.call(tool, **arguments)
        return caught.value.error_type

    async def files(self, **arguments):
        listed = (await self.call("list_files", **arguments)).split("\n")
        return [name for name in listed if not name.endswith(("/", ".]"))]
