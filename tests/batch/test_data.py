"""Batches over tables with any columns and over folders, and their results as a spreadsheet."""

import csv
import json
from pathlib import Path

import pytest

from forge import ConfigError, Reason, Result
from forge.batch import run_batch
from tests.documents import pdf, picture


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text, encoding="utf-8"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))


def sheet(name="out.csv", delimiter=","):
    with open(name, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


async def echo(task):
    return Result(task.prompt, Reason.TEXT)


async def prompts(source, prompt=None):
    """Each task's prompt by its id, and the bad rows."""
    asked = {}

    async def run(task):
        asked[task.id] = task.prompt
        return await echo(task)

    summary = await run_batch(source, "results.jsonl", run, prompt=prompt)
    return asked, summary.bad_rows


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ('First Name,text\nZoë,"a, b"\n', "utf-8"),
        ("Survey;;\r\n;;\r\n first name ;TEXT;\r\nZoë  ;a, b;\r\n;;\r\n", "cp1252"),
        ("text\nfirst-name\ttext\nZoë\ta, b\n", "utf-16"),
        ('{"First Name": "Zoë", "text": "a, b", "other": {"text": 1}}', "utf-8-sig"),
    ],
)
async def test_columns_are_variables_however_the_table_was_saved(text, encoding):
    write("in.txt", text, encoding)
    assert await prompts("in.txt", "{{ first_name }}: {{ Text }}") == ({"row-1": "Zoë: a, b"}, ())


@pytest.mark.parametrize(
    ("header", "prompt"),
    [
        ("Price ($),# of items?", "{{ price }} {{ of_items }}"),
        ("Price,Price ($)", "{{ price }} {{ price_ }}"),
        ("(2024),_id", "{{ _2024 }} {{ _id }}"),
        ("नाम,नीम", "{{ नाम }} {{ नीम }}"),
        ("namespace,range", "{{ namespace }} {{ range }}"),
        ("x,y", "{% for _ in range(1) %}{{ x }} {{ y }}{% endfor %}"),
    ],
)
async def test_any_heading_can_be_named(header, prompt):
    write("in.csv", f"{header}\na,b\n")
    assert await prompts("in.csv", prompt) == ({"row-1": "a b"}, ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Your\nname",text,"Any\nnotes"\nx,a,y\n', ["a"]),
        ('"Open title\nn,text\n1,a\n', ["a"]),
        ("# Text:\ntext\na\n", ["a"]),
        ("Text\nn;text\n1;a\n", ["a"]),
        ("Text,,\n,,\nn,text,m\n1,a,2\n", ["a"]),
        ("text\nNice, text\nYes, fine\n", ["Nice, text", "Yes, fine"]),
        ("text\nimage\ntext\n", ["image", "text"]),
    ],
)
async def test_the_header_is_told_from_titles_and_rows(text, expected):
    write("in.csv", text)
    asked, bad = await prompts("in.csv", "{{ text }}")
    assert list(asked.values()) == expected
    assert not bad


async def test_a_row_with_too_many_cells_can_be_found_in_the_spreadsheet():
    write("in.csv", "id,prompt\na,one\nb,Yes, no\n")
    await run_batch("in.csv", "out.csv", echo)
    assert sheet()[2][:3] == ["b", "Yes", ""]


async def test_a_cell_is_never_a_template():
    write("in.csv", "text\n{{ 7 * 7 }} {% if %}\n")
    asked, _ = await prompts("in.csv", "{{ text | trim }}")
    assert asked == {"row-1": "{{ 7 * 7 }} {% if %}"}


async def test_json_keeps_its_structure_and_a_null_is_empty():
    write("in.jsonl", '{"user": {"tags": ["a", "b"]}, "note": null}')
    asked, _ = await prompts("in.jsonl", "{{ user.tags | join('+') }}{{ note }}")
    assert asked == {"row-1": "a+b"}


@pytest.mark.parametrize(
    ("text", "prompt", "cause"),
    [
        ("id,text\na,b\n", "{{ body }}", "no column named 'body'.*'id,text'"),
        ("id,text\na,b\n", "{{ id }} {{ txt }}", "no column 'txt'. Did you mean text"),
        ("id,text\na,b\n", "{{ text }} {{ range }}", "no column 'range'"),
        ("id,text\na,b\n", "Classify it.", "uses no column"),
        ("id,text\na,b\n", "{{ first name }}", "not a valid template.*first_name"),
        ("id,text\na,b\n", "{{ text + 1 }}", "cannot be filled in"),
        ("id,text\na,b\n", None, "no column named 'prompt'.*--prompt"),
        ("text,Text\na,b\n", "{{ text }}", "given twice"),
        ("id,text\na, \n", "Say {{ text }}", "nothing in 'text'"),
    ],
)
async def test_a_prompt_that_does_not_suit_the_table_is_explained(text, prompt, cause):
    write("in.csv", text)
    with pytest.raises(ConfigError, match=cause):
        await prompts("in.csv", prompt)


async def test_each_file_of_a_folder_is_a_task():
    write("in/a.txt", "Café\r\n", "utf-16")
    write("in/deep/b.pdf", pdf("Rent"))
    write("in/scan.pdf", pdf(""))
    write("in/empty.txt", "")
    for hidden in (".env", ".git/config", "Thumbs.db"):
        write(f"in/{hidden}", "x")
    asked, bad = await prompts("in", "{{ path }}: {{ text }}")
    assert asked == {"a.txt": "a.txt: Café", "deep/b.pdf": "deep/b.pdf: [Page 1 of 1]\nRent"}
    assert bad[0] == "in/empty.txt: the file is empty."
    assert bad[1].startswith("in/scan.pdf: it is a PDF with no text")


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [(None, "One"), ("Sum up.", '<attachment name="a.md">\nOne\n</attachment>\n\nSum up.')],
)
async def test_a_pattern_picks_files_and_their_text_is_never_lost(prompt, expected):
    write("in [2]/a.md", "One")
    write("in [2]/b.txt", "Two")
    assert await prompts("in [2]/*.md", prompt) == ({"a.md": expected}, ())


async def test_an_image_goes_with_its_task_and_needs_a_prompt():
    async def measure(task):
        return Result(str(task.images[0].width), Reason.TEXT)

    write("in/a.png", picture(size=(30, 20)))
    with pytest.raises(ConfigError, match="an image, so it needs a prompt"):
        await prompts("in")
    await run_batch("in", "out.csv", measure, prompt="How wide?")
    assert sheet()[1] == ["a.png", "30", ""]
    write("in/a.png", picture("blue", size=(30, 20)))
    with pytest.raises(ConfigError, match="a different prompt"):
        await run_batch("in", "out.csv", measure, prompt="How wide?")


async def test_one_pdf_is_one_task():
    write("in/a [1].pdf", pdf("Rent"))
    assert await prompts("in/a [1].pdf", "{{ text }}") == ({"a [1].pdf": "[Page 1 of 1]\nRent"}, ())


async def test_a_pattern_that_matches_nothing_is_an_error():
    with pytest.raises(ConfigError, match="has no files"):
        await prompts("nowhere/*.md")


async def test_the_batchs_own_files_are_no_tasks():
    write("a.txt", "One")
    for _ in range(2):
        summary = await run_batch(".", "out.csv", echo)
        assert (summary.tasks, summary.bad_rows) == (1, ())
    assert sheet() == [["path", "text", "error"], ["a.txt", "One", ""]]


async def test_a_spreadsheet_has_the_input_then_the_fields_then_the_error():
    async def run(task):
        if task.id == "c":
            raise ValueError("no")
        return Result("", Reason.TASK_COMPLETION, output={"Text": "é\r", "tags": ["x"], "n": None})

    write("in.csv", "id;text;error\na;one;\nb;;kept\nc;three;\n")
    await run_batch("in.csv", "out.csv", run, prompt="Say {{ text }}")
    assert sheet(delimiter=";") == [
        ["id", "text", "error", "answer_Text", "tags", "n", "batch_error"],
        ["a", "one", "", "é\r", '["x"]', "", ""],
        ["b", "", "kept", "", "", "", "there is nothing in 'text'. Fill in the row, or delete it."],
        ["c", "three", "", "", "", "", "ValueError: no"],
    ]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", " @SUM(A1)", "+A1", "-1+1", "\tx", "＝1")),
        *((text, text) for text in ("-5", "+1,5", "-2e3", "a=b")),
    ],
)
async def test_no_cell_is_a_formula(value, cell):
    write("in.jsonl", json.dumps({"prompt": value, "=name": 1}))
    await run_batch("in.jsonl", "out.tsv", echo)
    assert sheet("out.tsv", "\t") == [["prompt", "'=name", "text", "error"], [cell, "1", cell, ""]]
    assert json.loads(Path("out.tsv.jsonl").read_bytes())["text"] == value


async def test_a_cell_with_another_delimiter_is_quoted():
    write("in.jsonl", json.dumps({"prompt": "a;=1+1"}))
    await run_batch("in.jsonl", "out.csv", echo)
    assert Path("out.csv").read_text(encoding="utf-8").endswith('\n"a;=1+1","a;=1+1",\n')


async def test_a_spreadsheet_resumes_and_starts_again_once_it_is_deleted():
    write("in.csv", "prompt\none\n")
    await run_batch("in.csv", "out.csv", echo)
    write("in.csv", "prompt\none\ntwo\n")

    async def look(task):
        assert sheet()[2] == ["two", "", "Not done yet. Run the batch again to go on."]
        return await echo(task)

    summary = await run_batch("in.csv", "out.csv", look)
    assert (summary.kept, summary.succeeded) == (1, 2)
    assert sheet()[1:] == [["one", "one", ""], ["two", "two", ""]]
    Path("out.csv").unlink()
    assert (await run_batch("in.csv", "out.csv", echo)).kept == 0


@pytest.mark.parametrize(
    ("name", "cause"), [("out.csv", "would be overwritten"), ("out.csv.jsonl", "not a batch's")]
)
async def test_a_file_that_no_batch_wrote_is_left_alone(name, cause):
    write("in.csv", "prompt\none\n")
    write(name, "mine\n")
    with pytest.raises(ConfigError, match=cause):
        await run_batch("in.csv", "out.csv", echo)
    assert Path(name).read_bytes() == b"mine\n"
