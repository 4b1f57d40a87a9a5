"""What goes before the prompt: attachments, and the files that a prompt refers to."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from attrs import frozen

from forge._support.documents import read_document
from forge._support.encoding import printable
from forge._support.suggestions import choices
from forge._support.threads import in_thread
from forge.agent.turn import Turn
from forge.agentfiles.file.values import Text
from forge.agentfiles.run.file_tools import FileTools, Resources
from forge.environment import Environment
from forge.errors import ConfigError, ToolError
from forge.events import WarningEvent
from forge.messages import Image, ToolCall
from forge.prompts.images import image_label
from forge.prompts.project import attachment
from forge.tools import web_tools
from forge.tools.tool import ToolResult
from forge.workspace import LocalWorkspace
from forge.workspace.host import DirectoryEntry
from forge.workspace.workspace import Workspace

_CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
_REFERENCE = re.compile(r"""(?<![^\s(\[])@(?:"([^"\n]+)"(:\d+-\d+)?|([^\s@"(]++)(?![@(]))""")
_AFTER_PATH = re.compile(r"(:\d+([:-]\d+)?|['\u2019]s)$")  # As in @a.py:12 and @a.py's.
_RANGE = re.compile(r":(\d{1,9})-(\d{1,9})$")
_MOST_IN_A_FOLDER = 200


@frozen
class _Reference:
    """A file that a prompt names. `lines` are the first and the last, if only a part is meant."""

    path: str
    lines: tuple[int, int] | None

    def __str__(self) -> str:
        return f"{self.path}:{self.lines[0]}-{self.lines[1]}" if self.lines else self.path


@frozen
class Attachment:
    """`block` goes in the message. For an image, it names the image that goes with the message."""

    block: str
    image: Image | None = None

    @classmethod
    def of(cls, name: str, content: str | Image) -> Attachment:
        if isinstance(content, Image):
            return cls(attachment(name, image_label(content)), content)
        return cls(attachment(name, content))


def _content_of(result: ToolResult) -> str | Image:
    return result.images[0] if result.images else str(result.value)


def is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


def source_of(name: str, named: Mapping[str, str]) -> str:
    """The URL or path that the user means by a stored name, a URL or a path."""
    source = os.path.expanduser(named.get(name, name))
    if not (name in named or is_url(source) or os.path.exists(source)):
        raise ConfigError(f"There is no file or attachment {name!r}. {choices(name, named)}")
    return source


async def entry_at(workspace: Workspace, path: str) -> DirectoryEntry | None:
    """What is at a path of the workspace. None if nothing is, or if the path leads outside."""
    try:
        return await workspace.stat(path)
    except ToolError:
        return None


async def _files_in(folder: str) -> list[DirectoryEntry]:
    """At any depth, without those that are hidden by a dot or by .gitignore."""
    try:
        async with LocalWorkspace(folder) as workspace:
            entries = await workspace.list(depth=None)
    except ToolError as error:
        raise ConfigError(f"Cannot attach {folder}. {error}") from None
    files = [each for each in entries if not (each.is_directory or "/." in f"/{each.path}")]
    if len(files) > _MOST_IN_A_FOLDER:
        raise ConfigError(
            f"Cannot attach {folder}: it has {len(files):,} files, and the limit is "
            f"{_MOST_IN_A_FOLDER}. Name fewer, or use forge batch to take them one at a time."
        )
    return files


@frozen
class Attacher:
    """Reads a turn's attachments.

    What the user chose is read directly. What a file or a prompt names passes approval.
    """

    resources: Resources
    file_tools: FileTools
    turn: Turn

    async def read(self, own: tuple[Text, ...], prompt: str) -> list[Attachment]:
        contents: dict[str, str | Image] = {}
        for name in own:
            contents |= await self._of_agent(name)
        for chosen in self.resources.attach:
            contents |= await self._of_user(chosen)
        searched = prompt if self.resources.references is True else self.resources.references or ""
        for reference in await self._references(searched):
            try:
                contents.setdefault(str(reference), await self._of_prompt(reference))
            except ToolError as error:
                self.turn.emit(WarningEvent(f"@{reference} is not attached. {error}"))
        return [Attachment.of(name, content) for name, content in contents.items()]

    async def _of_prompt(self, reference: _Reference) -> str | Image:
        arguments: dict[str, str | int] = {"path": reference.path}
        if reference.lines:
            first, last = reference.lines
            if not 1 <= first <= last:
                raise ToolError("Give the first line and then the last, from 1, as in :10-40.")
            arguments |= {"start_line": first, "end_line": last}
        result = await self.file_tools.call_quietly(ToolCall("read_file", arguments), self.turn)
        if result.is_error:
            raise ToolError(result.content)
        return _content_of(result)

    async def _of_agent(self, name: Text) -> dict[str, str | Image]:
        if name.text in (named := self.resources.named_attachments):
            await self._require_allowed(name)
            return await self._of_user(name.text)
        tool, key = ("fetch_url", "url") if is_url(name.text) else ("read_file", "path")
        result = await self.file_tools.call_quietly(ToolCall(tool, {key: name.text}), self.turn)
        if result.is_error:
            stored = f" Stored attachments: {', '.join(named)}." if named else ""
            raise name.fault(f"cannot attach {name.text}. {result.content.splitlines()[0]}{stored}")
        return {name.text: _content_of(result)}

    async def _of_user(self, name: str) -> dict[str, str | Image]:
        """The content of each file that the name stands for, by the name to show it under."""
        if is_url(source := source_of(name, self.resources.named_attachments)):
            web = Environment(web_tools(only="fetch_url", allow_private=True))
            result = await web.call("fetch_url", {"url": source})
            if result.is_error:
                raise ConfigError(f"Cannot attach {name}: {' '.join(result.content.split())}")
            return {name: _content_of(result)}
        if os.path.isdir(source):
            return await self._of_folder(name, source)
        withheld = await self._withheld_names(source)
        # A link in a cloned project is not the user's choice of the file that it leads to.
        if withheld and not await self._is_withheld_as_written(source):
            raise ConfigError(
                f"Cannot attach {name}: it is a link to {withheld[0]}, which the approval policy "
                "protects. To attach that file, name it directly."
            )
        return {name: await self._of_file(source)}

    async def _of_file(self, source: str) -> str | Image:
        version = await self.file_tools.version_at(os.path.abspath(source))
        content = await in_thread(read_document, Path(source))
        self.file_tools.note_shown(version)
        return content

    async def _of_folder(self, name: str, folder: str) -> dict[str, str | Image]:
        """The user chose the folder and not each file in it, so rules hold and links stay out."""
        contents = {}
        for entry in await _files_in(folder):
            source = os.path.join(folder, entry.path)
            shown = printable(os.path.join(name, entry.path))
            try:
                if not entry.is_file:
                    raise ConfigError("It is a link or a special file.")
                if await self._withheld_names(source):
                    raise ConfigError("The approval policy protects it.")
                contents[shown] = await self._of_file(source)
            except ConfigError as error:
                self.turn.emit(WarningEvent(printable(f"{shown} is not attached. {error}")))
        if not contents:
            raise ConfigError(
                f"Cannot attach {name}: it has no file that can be read, apart from any that are "
                "hidden or in .gitignore. Name the files themselves."
            )
        return contents

    async def _require_allowed(self, name: Text) -> None:
        """The user stored this attachment, but it is the file that picks it for this run."""
        source = os.path.expanduser(self.resources.named_attachments[name.text])
        if is_url(source):
            is_withheld = self._withholds(source, "fetch_url")
        else:
            is_withheld = bool(await self._withheld_names(source))
        if is_withheld:
            raise name.fault(
                f"cannot attach {name.text}: the approval policy does not let an agent file read "
                "it. Attach it yourself, or change the rule."
            )

    async def _withheld_names(self, source: str) -> list[str]:
        """Those of a file's names, as written and after each link, that a rule covers."""
        try:
            names = await self.resources.workspace.names(os.path.abspath(source))
        except ToolError:  # No rule covers what is outside the workspace.
            return []
        return [name for name in names if self._withholds(name)]

    async def _is_withheld_as_written(self, source: str) -> bool:
        root = await self.resources.workspace.working_directory()
        return self._withholds(os.path.relpath(source, root))

    def _withholds(self, path: str, tool: str = "read_file") -> bool:
        policies = self.file_tools.environment.conversation.policies
        return any(policy.withholds(path, tool) for policy in policies)

    async def _references(self, prompt: str) -> list[_Reference]:
        """Only a file that exists counts, which a decorator or a user's handle does not."""
        references = []
        for quoted, after_quotes, bare in _REFERENCE.findall(_CODE.sub(" ", prompt)):
            written = bare.rstrip(".,;:!?)]'")
            path = quoted or _AFTER_PATH.sub("", written)
            numbers = _RANGE.search(after_quotes or written)
            lines = (int(numbers[1]), int(numbers[2])) if numbers else None
            if (entry := await entry_at(self.resources.workspace, path)) and entry.is_file:
                references.append(_Reference(path, lines))
            elif quoted or re.search(r"/.*\.\w+$", path):
                self.turn.emit(
                    WarningEvent(f"@{path} is not a file in the workspace, so it was not attached.")
                )
        return list(dict.fromkeys(references))
