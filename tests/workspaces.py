"""Short ways to lay out a project and to call the coding tools on it."""

import asyncio

import psutil

from forge import ToolContext
from forge.protocol.schema.validation import is_valid
from forge.tools import coding_tools

SAVED_AS = {
    "utf-8": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-16-no-bom": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
}


def lay_out(root, files):
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def snapshot(root):
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def patch_of(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


class Kit:
    """`await kit.read_file(path="a")` runs that tool and gives its `ToolResult`."""

    def __init__(self, tools):
        self.tools = {tool.name: tool for tool in tools}

    @classmethod
    def on(cls, workspace, **options):
        return cls(coding_tools(workspace, **options))

    def __getattr__(self, name):
        def run(context=None, **arguments):
            assert is_valid(self.tools[name].parameters, arguments)
            return self.tools[name].run(arguments, context or ToolContext())

        return run


async def eventually(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


def is_running(*argv):
    """Whether a process has exactly this command line."""
    return any(p.info["cmdline"] == list(argv) for p in psutil.process_iter(["cmdline"]))
