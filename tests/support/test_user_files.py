from pathlib import Path

import pytest

from forge import ConfigError
from forge._support.user_files import (
    decode,
    parse_yaml,
    read_json,
    read_text,
    read_yaml,
    update_yaml,
    write_atomically,
)

TEXT = "name: café\nitems:\n  - one\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(path, encoding, newline):
    path.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(path) == TEXT


def test_yaml_that_was_copied_from_a_page_reads_like_clean_yaml():
    copied = parse_yaml("```yaml\na:\n\xa0\xa0b:\xa0x\xa0y\n```\n", "f")
    assert copied.value == {"a": {"b": "x\xa0y"}}
    assert copied.fields()["a"].line == 2


def test_a_legacy_byte_far_into_the_file_is_noticed():
    assert decode(b"a" * 200_000 + b"\xe9", "input").endswith("aé")


def test_utf16_with_no_mark_may_have_many_letters_that_are_not_ascii():
    text = "name: агент\n"
    assert decode(text.encode("utf-16-le"), "input") == text


def test_unreadable_files_are_named(path):
    with pytest.raises(ConfigError, match=r"Cannot read .*file: No such file"):
        read_text(path)
    path.write_bytes(b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR")
    with pytest.raises(ConfigError, match="not text"):
        read_text(path)


def test_a_misspelt_name_gets_file_line_and_the_nearest():
    document = parse_yaml("a: 1\nouter:\n  - modle: x\n", "agent.md", first_line=2)
    with pytest.raises(ConfigError, match=r"agent.md:4: unknown name 'modle'. Did you mean model"):
        document.fields()["outer"].elements()[0].fields(["model", "name"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nmodel: local:\n", "f:2: .*Put quotes"),
        ("a:\n\tb: 1\n", "f:2: .*not tabs"),
        ("a: 1\nb: 2\na: 3\n", "f:3: .*'a' is given twice"),
        ("- a\n", "f:1: the file must be a mapping"),
        ("a: \x01\n", "f: not valid YAML"),
        ("a: 2024-13-45\n", "f: not valid YAML"),
        ("[" * 5000, "f: not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_is_one_line(text, message):
    with pytest.raises(ConfigError, match=message) as caught:
        parse_yaml(text, "f").fields()
    assert "\n" not in str(caught.value)


def test_json_has_lines_too(path):
    path.write_text('{\n\t"a": 1e3,\n\t"b": "x"\n}', encoding="utf-16")
    entries = read_json(path).fields()
    assert entries["a"].value == 1000.0
    with pytest.raises(ConfigError, match="file:3: b must be true or false, not 'x'"):
        entries["b"].expect(bool)
    path.write_text('{\n"a": }', encoding="utf-8")
    with pytest.raises(ConfigError, match="file:2: not valid JSON"):
        read_json(path)


def test_json_may_be_read_as_vs_code_writes_it(path):
    text = '// "top\n{/* a,\n*/ "a": ["//x/*,]\\"", "\\\\", /**/ ],\n"b": "*/", // end\n}'
    path.write_text(text, encoding="utf-8")
    document = read_json(path, comments=True)
    assert document.value == {"a": ['//x/*,]"', "\\"], "b": "*/"}
    assert document.fields()["b"].line == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": "//",\n// why\n"b": 1}', "file:2: .* a comment. Delete"),
        ("\n/* why\n*/ {}", "file:2: .* a comment. Delete"),
        ('{"a": ",]",\n"b": 1,\n}', "file:2: .* a comma before"),
        ('{"a": "x', "Unterminated string"),
        pytest.param("1" * 5000, "number that is too long", id="number"),
    ],
)
def test_bad_json_names_its_cause(path, text, message):
    path.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError, match=message):
        read_json(path)


def test_an_update_keeps_the_other_lines(path):
    path.write_text("# mine\na:\n  x: 1\n\n# about b\nb: 2  # why\nc: 3", encoding="utf-8")
    update_yaml(path, "a", "local:")
    update_yaml(path, "c", None)
    update_yaml(path, "d", {"y": True})
    assert read_text(path) == "# mine\na: 'local:'\n\n# about b\nb: 2  # why\nd:\n  y: true\n"


def test_an_update_survives_any_layout(path):
    path.write_text("{a: 1, b: 2}", encoding="utf-8")
    update_yaml(path, "a", 3)
    assert read_yaml(path).value == {"a": 3, "b": 2}


def test_a_failed_write_leaves_the_old_file_and_nothing_else(path):
    write_atomically(path, "old")
    with pytest.raises(ConfigError, match="Cannot write"):
        write_atomically(path, "new\ud800")
    assert read_text(path) == "old"
    assert list(path.parent.iterdir()) == [path]


def test_a_write_goes_through_a_link_and_keeps_the_mode(path):
    write_atomically(path, "old")
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o644)
    link = path.with_name("link")
    link.symlink_to(path)
    write_atomically(link, "new")
    assert (link.is_symlink(), read_text(path), path.stat().st_mode & 0o777) == (True, "new", 0o644)


@pytest.mark.parametrize(
    ("data", "text"),
    [
        ("Größe ".encode() * 20_000 + b"caf\xe9\n", "Größe " * 20_000 + "café\n"),
        (b"\xe9 \xe9 \xe9 " + b"a" * 70_000 + "ö".encode(), "é é é " + "a" * 70_000 + "ö"),
        ("日本語".encode()[:-1], "日本\ufffd"),
        ("ö".encode("utf-8-sig") + b"\xe9\n", "öé\n"),
        ("„Spaß“ für".encode("cp1252"), "„Spaß“ für"),
    ],
    ids=["stray", "mostly stray", "cut", "bom", "utf-8 by chance"],
)
def test_a_stray_byte_changes_only_itself(data, text):
    assert decode(data, "input") == text


def test_endless_input_is_refused():
    with pytest.raises(ConfigError, match="over the limit of 32 MiB"):
        read_text(Path("/dev/zero"))


def test_aliases_work_but_cannot_multiply_without_end():
    assert parse_yaml("a: &x {k: 1}\nb: {<<: *x}", "f").value == {"a": {"k": 1}, "b": {"k": 1}}
    levels = "".join(f"- &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    for text in (f"- &a0 x\n{levels}", f"- &a0 x\n{levels}- {{*a12 : 1}}", "&a [*a]"):
        with pytest.raises(ConfigError, match="aliases"):
            parse_yaml(text, "f")


def test_large_json_is_read_without_the_slow_search_for_its_lines(tmp_path):
    path = tmp_path / "a.json"
    path.write_text('{\n"past": [' + "[], " * 50_000 + '0],\n"last": 1}', encoding="utf-8")
    last = read_json(path).fields()["last"]
    assert (last.value, last.line) == (1, 1)


def test_comments_that_never_end_are_passed_over_once(tmp_path):
    path = tmp_path / "a.json"
    path.write_text("[" + "/* " * 100_000, encoding="utf-8")
    with pytest.raises(ConfigError, match="not valid JSON"):
        read_json(path, comments=True)
