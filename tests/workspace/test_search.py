"""Ripgrep and the scanner give the same results."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forge.errors import ToolError
from forge.workspace import LocalWorkspace
from tests.programs import program
from tests.workspaces import Kit, lay_out

FILES = {
    ".git/config": "hit",
    ".gitignore": "\ufeff*.log\r\n/src/gen/\r\nvendor\r\n# hit\r\n",
    ".ignore": "src",
    "-": "hit dash",
    "a.py": "one\nhit two\nthree\nfour\nfive\nHIT six\nhit hit",
    "binary": b"hit\0",
    "crlf.txt": "a hit\r\nb\r\n",
    "latin.txt": b"hit caf\xe9\n",
    "long.txt": "hit" + "é" * 5000,
    "src/.gitignore": "!keep.log\n",
    "src/b.py": "hit\n",
    "src/drop.log": "hit\n",
    "src/gen/c.py": "hit\n",
    "src/keep.log": "hit\n",
    "vendor/d.log": "hit\n",
    "wide.txt": "hit wide\n".encode("utf-16"),
}


def without_ripgrep(root):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", "")
        return LocalWorkspace(root)


def with_ripgrep(root):
    program("rg")
    return LocalWorkspace(root)


@pytest.fixture(params=[without_ripgrep, pytest.param(with_ripgrep, marks=pytest.mark.service)])
def make(request, root):
    lay_out(root, FILES)
    return request.param


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            {"pattern": "^hit", "glob_filter": "!*.py"},
            "-:1:hit dash|latin.txt:1:hit caf\ufffd|"
            f"long.txt:1:hit{'é' * 497} [line cut]|src/keep.log:1:hit|wide.txt:1:hit wide",
        ),
        ({"pattern": "a hit$"}, "crlf.txt:1:a hit"),
        ({"glob_filter": "*.log"}, "src/keep.log:1:hit"),
        ({"glob_filter": "*.{py,log}", "output_mode": "files"}, "a.py|src/b.py|src/keep.log"),
        ({"glob_filter": "src/*.py"}, "src/b.py:1:hit"),
        ({"path": "src", "output_mode": "files"}, "src/b.py|src/keep.log"),
        ({"path": "vendor"}, "vendor/d.log:1:hit"),
        ({"path": "src/drop.log"}, "src/drop.log:1:hit"),
        ({"path": "-"}, "-:1:hit dash"),
        ({"path": "a.py", "output_mode": "count", "case_insensitive": True}, "a.py:3"),
        (
            {"path": "a.py", "context_lines": 1},
            "a.py-1-one|a.py:2:hit two|a.py-3-three|--|a.py-6-HIT six|a.py:7:hit hit",
        ),
        (
            {"glob_filter": "*.py", "max_results": 1, "context_lines": 1},
            "a.py-1-one|a.py:2:hit two|a.py-3-three|"
            "[First 1 results. Narrow the search or raise max_results.]",
        ),
        ({"pattern": r"(?<=hit )[[:alpha:]]+o\b"}, "a.py:2:hit two"),
        ({"pattern": "absent"}, "No matches."),
    ],
)
async def test_grep(make, root, arguments, expected):
    result = await Kit.on(make(root)).grep(**{"pattern": "hit", **arguments})
    assert result.content.split("\n") == expected.split("|")


async def test_a_root_inside_a_repository_inherits_its_rules(make, root):
    assert (await Kit.on(make(root / "src")).grep(pattern="hit")).value == [
        "b.py:1:hit",
        "keep.log:1:hit",
    ]


@pytest.mark.parametrize("code", ["def gaps(days):", "rows[0].cost"])
async def test_code_that_matches_nothing_as_a_pattern_is_found_as_text(make, root, code):
    (root / "code.txt").write_text(code, encoding="utf-8")
    assert (await Kit.on(make(root)).grep(pattern=code)).content == f"code.txt:1:{code}"


async def test_bad_patterns_say_what_to_do(make, root):
    kit = Kit.on(make(root))
    with pytest.raises(ToolError, match=r"put \\ before"):
        await kit.grep(pattern="f(")
    with pytest.raises(ToolError, match="not a valid glob"):
        await kit.grep(pattern="f", glob_filter="{a")
    with pytest.raises(ToolError, match="one line"):
        await kit.grep(pattern="a\nb")


async def test_the_scanner_has_a_time_limit(root):
    lay_out(root, {"a": "a" * 60 + "!"})
    with pytest.raises(ToolError, match="took over"):
        await without_ripgrep(root).grep("^(a|aa)+$", timeout=0.1)


@pytest.mark.slow
async def test_a_large_file_is_scanned_in_pieces(make, root):
    lay_out(root, {"big": ("x" * 999 + "\n") * 9000 + "rare\n"})
    assert (await Kit.on(make(root)).grep(pattern="rare")).content == "big:9001:rare"


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.py", ".", "a.py src/b.py"),
        ("./*.py", ".", "a.py"),
        ("**/?.p[xy]", "src", "src/b.py"),
        ("src/**", ".", "src/.gitignore src/b.py src/keep.log"),
        ("{root}/src/*.py", ".", "src/b.py"),
        ("../*", ".", ""),
    ],
)
async def test_glob(root, pattern, path, expected):
    lay_out(root, FILES)
    result = await Kit.on(LocalWorkspace(root)).glob(pattern=pattern.format(root=root), path=path)
    assert sorted(result.value) == expected.split()


parts = st.sampled_from(["a", "b", "*", "**", "*.x", "f.x", "?", "[ab]", "[!a]*", "f.{x,y}"])
rules = st.builds(
    lambda start, middle, end: start + "/".join(middle) + end,
    st.sampled_from(["", "", "/", "!", "!/"]),
    st.lists(parts, min_size=1, max_size=3),
    st.sampled_from(["", "", "/"]),
)
gitignores = st.lists(rules, max_size=3).map("\n".join)


@pytest.mark.service
@settings(max_examples=100)
@given(gitignores, gitignores, st.sampled_from([".", "a", "a/b"]))
async def test_both_read_any_gitignore_alike(root, top, nested, path):
    folders = ["", "a/", "b/", "a/a/", "a/b/", "a/b/a/"]
    lay_out(root, {folder + name: "hit" for folder in folders for name in ("f.x", "f.y")})
    lay_out(root, {".gitignore": top, "a/.gitignore": nested, "a/b/.git/HEAD": ""})
    query = {"pattern": "hit", "path": path, "mode": "files"}
    assert await with_ripgrep(root).grep(**query) == await without_ripgrep(root).grep(**query)


texts = st.lists(st.sampled_from(["a", "É", "é", "1", " ", ":", "\n", "\n", "\r\n"]), max_size=25)
queries = st.builds(
    dict,
    pattern=st.sampled_from(
        ["a", "é", "^a", "a$", "^$", r"\s", r"\w\b", r"\d+|:", "[^a]", "a.", r"\W$"]
    ),
    case_insensitive=st.booleans(),
    context_lines=st.integers(0, 2),
    mode=st.sampled_from(["content", "content", "files", "count"]),
    max_results=st.integers(1, 6),
)


@pytest.mark.service
@settings(max_examples=120)
@given(texts, texts, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), queries)
async def test_both_find_the_same_lines(root, one, two, encoding, query):
    lay_out(root, {"a:1": "".join(one), "b/c": "".join(two).encode(encoding)})
    assert await with_ripgrep(root).grep(**query) == await without_ripgrep(root).grep(**query)


@pytest.mark.parametrize("name", ["[id]", "[user-id]", "[[...slug]]"])
async def test_brackets_in_a_glob_also_match_themselves(root, name):
    lay_out(root, {f"app/{name}/page.tsx": "hit", "app/other/page.tsx": "hit"})
    kit, glob, expected = Kit.on(LocalWorkspace(root)), f"app/{name}/*.tsx", f"app/{name}/page.tsx"
    assert (await kit.glob(pattern=glob)).value == [expected]
    assert (await kit.grep(pattern="hit", glob_filter=glob)).value == [f"{expected}:1:hit"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ({"pattern": r"a\nb"}, "one by one"),
        ({"pattern": r"a\|b"}, "write a|b"),
        ({"pattern": "a", "glob_filter": "py"}, "like *.py"),
        ({"pattern": "a", "glob_filter": "*.py,*.js"}, "*.{js,ts}"),
    ],
)
async def test_a_habit_from_another_tool_gets_advice(root, arguments, advice):
    lay_out(root, {"f.py": "a\nb\n"})
    assert advice in (await Kit.on(LocalWorkspace(root)).grep(**arguments)).content
