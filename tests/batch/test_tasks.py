import pytest

from forge import ConfigError
from forge.batch.tasks import read_rows

TWO = [("a", "Café, please"), ("b", 'Say "hi"\nand go')]
CSV = 'id,prompt\na,"Café, please"\nb,"Say ""hi""\nand go"\n'
JSONL = '{"id": "a", "prompt": "Café, please"}\n{"id": "b", "prompt": "Say \\"hi\\"\\nand go"}\n'


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="tasks.txt"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return [
            f"{row.line}: {row.task}"
            if isinstance(row.task, str)
            else (row.task.id, row.task.prompt)
            for row in read_rows(tmp_path / name)
        ]

    return read


@pytest.mark.parametrize("text", [CSV, JSONL])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding_and_line_ending_reads_the_same(read, text, ending, encoding):
    assert read(text.replace("\n", ending), encoding) == TWO


@pytest.mark.parametrize(
    "text",
    [
        'sep=;\nid;prompt\na;Café, please\nb;"Say ""hi""\nand go"',
        'id\tprompt\na\tCafé, please\nb\t"Say ""hi""\nand go"\n',
        'Our prompts,,\n,,\n" Prompt",ID ,\n"Café, please", a ,\n,,\n"Say ""hi""\nand go",b,\n\n',
        'id, prompt, note\na, "Café, please", x\nid, prompt, note\nb, "Say ""hi""\nand go"\n',
        "\n" + JSONL.replace("\n", "\n\n\ufeff"),
    ],
)
def test_layouts_that_spreadsheets_and_people_make(read, text):
    assert read(text) == TWO


def test_one_column_needs_no_quotes_and_rows_are_numbered(read):
    assert read('prompt\nYes, no; both\n\n"Two\nlines"\n') == [
        ("row-1", "Yes, no; both"),
        ("row-2", "Two\nlines"),
    ]


def test_a_cell_may_be_long(read):
    assert read("prompt\n" + "x" * 200_000) == [("row-1", "x" * 200_000)]


def test_ids_keep_their_type(read):
    rows = (f'{{"id": {text}, "prompt": "p"}}\n' for text in ("0", "7.0", '"007"', "null"))
    assert [task_id for task_id, _ in read("".join(rows))] == [0, 7, "007", "row-4"]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ('{"prompt": "cut', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('["a"]', "not an object"),
        ('{"promt": "a"}', "no 'prompt' column. It has 'promt'"),
        ('{"prompt": " "}', "empty"),
        ('{"prompt": ["a"]}', "not text"),
        ('{"prompt": "a", "Prompt": "b"}', "twice"),
        ('{"id": true, "prompt": "a"}', "the id must be"),
        ('{"id": NaN, "prompt": "a"}', "the id must be"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_json_row_is_named_and_the_next_is_read(read, row, fault):
    _, bad, last = read(f'{{"prompt": "first"}}\n\n{row}\n{{"prompt": "last"}}')
    assert bad.startswith("3: ") and fault in bad and last == ("row-3", "last")


@pytest.mark.parametrize("header", ["id,prompt", "id,prompt,,"])
@pytest.mark.parametrize(
    ("row", "fault"),
    [("b,Yes, no", "more cells"), ('b,"Yes" he said', "quote"), ("b,", "empty"), ("b", "empty")],
)
def test_a_bad_csv_row_is_named_and_the_next_is_read(read, header, row, fault):
    _, bad, last = read(f'Title\n{header}\na,"two\nlines"\n{row}\nc,last\n')
    assert bad.startswith("5: ") and fault in bad and last == ("c", "last")


def test_an_open_quote_names_the_lines_that_it_swallows(read):
    (bad,) = read('id,prompt\na,"open\nb,x\nc,y\n')
    assert "lines 2 to 4 were not read" in bad


@pytest.mark.parametrize(
    ("text", "fault"),
    [('[\n  {"prompt": "a"}\n]', "JSON array"), ("id,question\n1,Why?", "no column named")],
)
def test_a_file_of_another_kind_is_refused_whole(read, text, fault):
    with pytest.raises(ConfigError, match=fault):
        read(text)
