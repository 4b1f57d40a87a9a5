import pytest

from forge.cli.setup.assembly import AgentFlags
from forge.cli.setup.config import Config, StoredModel
from forge.cli.setup.jobs import Job
from forge.providers.local.provider import DEFAULT
from tests.cli.running import write_agent
from tests.scripting import call, done


@pytest.mark.parametrize(
    ("stored", "flags", "coached"),
    [(None, [], False), (None, ["--coach"], True), ("on", [], True), ("on", ["--no-coach"], False)],
)
def test_the_flag_wins_over_the_setting(forge, model, stored, flags, coached):
    server = model(done())
    if stored:
        assert forge("config", "set", "coach", stored).code == 0
    assert forge("run", "go", *flags).code == 0
    assert (len(server.requests[0].body["messages"]) > 2) is coached


def test_the_setting_travels_to_a_worker(project):
    config = Config(model="ollama:m", models={"ollama:m": StoredModel.of(coach=False)})
    job = Job.read(Job.of(AgentFlags(), config, None).settings())
    flags, config = job.on_worker(AgentFlags(), Config())
    assert flags.model.choose(config).settings.coach is False


@pytest.mark.parametrize("name", ["ollama:qwen2.5:1.5b", "ollama:qwen3:8b"])
def test_render_prints_what_ollama_is_sent(forge, model, name):
    server = model(done(), name=name, context_window=32768)
    rendered = forge("render", "go now")
    forge("run", "go now")
    sent = server.requests[0].body["messages"]
    assert rendered.out == "".join(f"--- {m['role']} ---\n{m['content']}\n" for m in sent)


def test_render_knows_the_default_model_and_shows_each_step_once(forge):
    body = '<!-- forge:step name="one" -->\nFirst\n<!-- forge:step name="two" -->\nSecond'
    write_agent("a", "initial_tasks: [open]", body)
    shown = forge("render", "+a").out
    assert shown == forge("render", "+a", "-m", f"local:{DEFAULT}").out
    assert "--- step two: assistant ---" in shown
    assert (shown.count("step one: system"), shown.count("step two: system")) == (1, 1)


def test_a_reply_that_is_drawn_again_leaves_only_a_notice(forge, model):
    read = call("read_file", path="calc.py")
    model(read, f"Once more.\n{read}", done("fine"), name="ollama:qwen2.5:1.5b")
    ran = forge("run", "Read calc.py")
    assert (ran.code, ran.out, ran.err.count("* read_file")) == (0, "fine\n", 1)
    assert "Retrying: " in ran.err and "Once more" not in ran.err
