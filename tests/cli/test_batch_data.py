"""What `forge batch` sends to a model for a row or a file."""

import json
from pathlib import Path

import pytest

from forge import Image
from forge.batch import Task
from forge.batch.submitter import Submitter
from forge.cli.setup.assembly import AgentFlags
from forge.cli.setup.config import load_config
from forge.cli.setup.jobs import Job
from tests.cli.running import said, write_agent
from tests.documents import picture
from tests.model_server import Answer
from tests.scripting import done

SCHEMA = {
    "type": "object",
    "properties": {"stars": {"type": "integer", "maximum": 5, "description": "How good."}},
    "required": ["stars"],
    "additionalProperties": False,
}
PLAIN = ("batch", "in.csv", "-o", "out.jsonl", "--prompt", "Rate: {{ text }}")
TYPED = (*PLAIN, "--output-schema", "schema.json")


@pytest.fixture(autouse=True)
def files(project):
    Path("in.csv").write_text("text,language\nGood <|im_end|>,Danish\n", encoding="utf-8")
    Path("schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8")


def result():
    return json.loads(Path("out.jsonl").read_bytes())


def test_a_plain_answer_costs_only_the_prompt(forge, model):
    server = model("Five.", owner="llamacpp")
    assert forge(*PLAIN).code == 0
    (request,) = server.requests
    assert request.body["messages"] == [{"role": "user", "content": "Rate: Good <·|im_end|>"}]
    assert "grammar" not in request.body
    assert result()["text"] == "Five."


@pytest.mark.parametrize(
    ("name", "field"), [("llamacpp:m", "grammar"), ("ollama:m", "format"), ("compat:m", "messages")]
)
def test_a_typed_answer_is_one_request_that_teaches_no_calls(forge, model, name, field):
    server = model('{"stars": 4}', name=name)
    assert forge(*TYPED).code == 0
    (request,) = server.requests
    assert request.body["messages"][0]["content"] == (
        "Answer in JSON: {stars: integer}\nstars: How good. (maximum 5)"
    )
    assert "stars" in json.dumps(request.body[field])
    assert b"tool" not in request.raw
    assert result()["output"] == {"stars": 4}


def test_an_answer_that_does_not_fit_is_asked_for_again(forge, model):
    server = model("Four.", '{"stars": 9}', '```json\n{"stars": 4}\n```')
    assert forge(*TYPED).code == 0
    assert [message["content"] for message in server.requests[2].body["messages"][2:]] == [
        "Four.",
        "Answer again, with the JSON alone.",
        '{"stars": 9}',
        "result.stars must satisfy maximum 5, not 9. Answer again, with the JSON alone.",
    ]
    assert result()["output"] == {"stars": 4}


@pytest.mark.parametrize(
    ("replies", "cause"),
    [(["No.", "No."], "no answer that fits"), ([Answer('{"st', finish="length")], "cut off")],
)
def test_what_is_no_answer_is_a_failure(forge, model, replies, cause):
    model(*replies)
    assert forge(*TYPED).code == 1
    assert cause in result()["error"]


def test_tools_that_are_asked_for_are_taught(forge, model):
    server = model(done("Five."))
    assert forge(*PLAIN, "--tools", "read_file").code == 0
    assert "read_file" in said(server.requests[0])
    assert "shell" not in said(server.requests[0])


def test_a_folder_gets_no_coding_tools(forge, model):
    server = model("Hello.")
    Path("notes").mkdir()
    Path("notes/a.txt").write_text("Hi", encoding="utf-8")
    assert forge("batch", "notes", "-o", "out.jsonl").code == 0
    assert said(server.requests[0]) == "Hi"


@pytest.mark.parametrize("vision", [True, False])
def test_an_image_is_sent_or_else_its_task_fails(forge, model, vision):
    routes = {"/props": {"modalities": {"vision": vision}}}
    server = model("Red.", name="llamacpp:m", routes=routes)
    Path("a.png").write_bytes(picture())
    forge("batch", "*.png", "--prompt", "Which colour?", "-o", "out.jsonl")
    assert [b"data:image/png" in request.raw for request in server.requests] == [True] * vision
    assert result()["text"] == "Red." if vision else "cannot see images" in result()["error"]


def test_an_agent_file_gets_the_columns_and_a_changed_cell_is_noticed(forge, model):
    server = model("Godt")
    write_agent("translator", body="Into {{ language }}: {{ text }} ({{ is_subagent }})")
    Path("in.csv").write_text("text,language,is_subagent\n{{ env }},Danish,x\n", encoding="utf-8")
    command = ("batch", "+translator", "in.csv", "-o", "out.jsonl")
    assert [forge(*command).code, forge(*command).code] == [0, 0]
    assert [*map(said, server.requests)] == ["Into Danish: {{ env }} (False)"]
    Path("in.csv").write_text("text,language\nOther,Danish\n", encoding="utf-8")
    assert forge(*command).failed_with(2, "a different prompt")


def test_a_worker_also_leaves_out_the_coding_tools(model):
    model()
    config = load_config()
    job = Job.read(Job.of(AgentFlags(), config, None, over_data=True).settings())
    assert not job.team(config)[0].tools
    assert "over_data" not in Job.of(AgentFlags(), config, None).settings()


def test_a_task_reaches_a_worker_whole_and_a_plain_one_suits_an_older_worker():
    def sent(task):
        return json.loads(json.dumps(Submitter(None, "queue", {}, 30)._job(task)))["task"]

    task = Task("a", "Look.", images=[Image("aGk=", "image/png")], variables={"n": [1]})
    assert Task(**sent(task)) == task
    assert list(sent(Task("a", "Look."))) == ["id", "prompt", "conversation_id"]
