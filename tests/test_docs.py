"""The Python blocks of the README and the docs run, and their links lead somewhere."""

import ast
import asyncio
import inspect
import re
import sys
from pathlib import Path
from types import ModuleType

import pytest

from forge import ModelInfo
from forge.providers import FunctionProvider
from forge.providers.http.remote import RemoteProvider
from forge.providers.local.provider import LocalProvider
from tests.scripting import done

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def python_blocks(page):
    """Each block, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    blocks = (found for found in FENCE.finditer(text) if found[1] == "python")
    return ["\n" * text.count("\n", 0, found.start(2)) + found[2] for found in blocks]


@pytest.fixture
def no_real_model(monkeypatch):
    """Every real provider is built as written, and then finishes at once."""

    async def describe(self):
        return ModelInfo(name="docs")

    def stream(self, request):
        return FunctionProvider(lambda messages: done()).stream(request)

    for provider in (RemoteProvider, LocalProvider):
        monkeypatch.setattr(provider, "describe", describe)
        monkeypatch.setattr(provider, "stream", stream)
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{vendor}_API_KEY", "unused")


@pytest.mark.parametrize("page", [*filter(python_blocks, PAGES)], ids=lambda page: page.name)
def test_python_blocks_run(page, no_real_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for block in python_blocks(page):
        code = compile(block, str(page), "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(pending := eval(code, vars(module))):
            asyncio.run(pending)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", line.lower()).replace(" ", "-") for line in headings]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in readme] == []
