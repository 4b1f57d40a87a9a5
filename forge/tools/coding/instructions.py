"""What a project tells an agent: its AGENTS.md files, and where the agent is."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from forge._support.binary import without_binary
from forge._support.encoding import Encoding
from forge.errors import require_positive
from forge.tools.conversation import ReadPolicy
from forge.workspace.workspace import Workspace

_CUT = "\n[The rest is left out.]"


async def project_instructions(
    workspace: Workspace,
    *,
    extra_names: Iterable[str] = (),
    budget: int = 32_000,
    approval: ReadPolicy | Sequence[ReadPolicy] = (),
) -> str:
    """Return prompt text with the platform, the working directory and each AGENTS.md.

    Files are read from the repository's top folder down. `extra_names` are more files to read in
    each folder, such as CLAUDE.md. `budget` caps the characters taken from all files, and the
    nearest file gets its share first, as it is the most specific. A file is left out if `approval`
    forbids reading it, or any link on the way to it.
    """
    files = await instruction_files(
        workspace, extra_names=extra_names, budget=budget, approval=approval
    )
    return "\n\n".join([await platform_and_folder(workspace), *files])


async def platform_and_folder(workspace: Workspace) -> str:
    platform = await workspace.platform()
    return f"Platform: {platform}. Working directory: {await workspace.working_directory()}"


async def instruction_files(
    workspace: Workspace,
    *,
    extra_names: Iterable[str],
    budget: int,
    approval: ReadPolicy | Sequence[ReadPolicy],
) -> list[str]:
    """A section for each file, as `project_instructions` describes them."""
    require_positive(budget=budget)
    names = ["AGENTS.md", *([extra_names] if isinstance(extra_names, str) else extra_names)]
    files = await workspace.inherited(names, 4 * budget + 8)
    sections: list[str] = []
    texts = set()
    policies = approval if isinstance(approval, Sequence) else [approval]
    for file in reversed(files):
        path = file.paths[0]
        if any(policy.withholds(name) for policy in policies for name in file.paths):
            sections.insert(0, f"{path} is left out: the approval policy covers it.")
            continue
        data = file.head
        encoding = Encoding.of(data) or Encoding()  # A stray NUL must not drop the whole file.
        text = encoding.decoder().decode(data[len(encoding.bom) :])
        text = re.sub(r"\r\n?", "\n", without_binary(text)).replace("\0", "").strip()
        if text and text not in texts:
            texts.add(text)
            shown = text if len(text) <= budget else text[:budget] + _CUT
            sections.insert(0, f"Instructions from {path}:\n{shown}")
            budget = max(budget - len(text), 0)
    return sections
