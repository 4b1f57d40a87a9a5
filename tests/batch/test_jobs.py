"""What a batch may and may not decide on a worker. No request is sent."""

import json

import pytest

from forge import ConfigError
from forge.cli.flags.budgets import BudgetFlags
from forge.cli.flags.models import ModelFlags
from forge.cli.flags.permissions import PermissionFlags
from forge.cli.flags.tools import ToolFlags
from forge.cli.setup.assembly import AgentFlags
from forge.cli.setup.config import Config, StoredModel
from forge.cli.setup.jobs import Job
from forge.settings import Settings

BATCHS, WORKERS = "http://127.0.0.1:1/batch", "http://127.0.0.1:1/worker"


def on_worker(batch, worker=None, config=None, workers_config=None):
    sent = json.dumps(Job.of(batch, config or Config(), None).settings())
    return Job.read(json.loads(sent)).on_worker(worker or AgentFlags(), workers_config or Config())


def model(name=None, url=None):
    return AgentFlags(model=ModelFlags(model=name, base_url=url))


@pytest.mark.parametrize(
    ("name", "key", "asked", "own", "used"),
    [
        ("compat:m", "", BATCHS, None, BATCHS),
        ("compat:m", "secret", BATCHS, None, "refused"),
        ("compat:m", "secret", BATCHS, WORKERS, WORKERS),
        ("ollama:m", "secret", None, None, None),
        ("openai:m", "", BATCHS, None, "refused"),
        ("openai:m", "", BATCHS, WORKERS, "refused"),
        ("openai:m", "", WORKERS, WORKERS, WORKERS),
        ("openai:m", "", None, WORKERS, None),
    ],
)
def test_a_key_goes_only_where_its_worker_says(monkeypatch, name, key, asked, own, used):
    monkeypatch.setenv("FORGE_API_KEY", key)
    if used == "refused":
        with pytest.raises(ConfigError, match="only to a server named in its own"):
            on_worker(model(name, asked), model(url=own))
    else:
        assert on_worker(model(name, asked), model(url=own))[0].model.base_url == used


def test_the_clients_aliases_and_settings_travel_and_the_workers_do_not_rename_the_model():
    stored = {"compat:m": StoredModel.of(protocol="json", constrain=False, context_window=999)}
    config = Config(model_aliases={"fast": "compat:m"}, models=stored)
    renaming = Config(model_aliases={"compat:m": "openai:m"})
    flags, config = on_worker(model("fast", BATCHS), model(url=WORKERS), config, renaming)
    choice = flags.model.choose(config)
    assert (choice.name, choice.settings.protocol, choice.settings.constrain) == (
        "compat:m",
        "json",
        False,
    )
    assert choice.context_window == 999


def test_a_batch_can_narrow_what_a_worker_allows_and_not_widen_it():
    batch = AgentFlags(permissions=PermissionFlags(yes=True, deny=["shell"]))
    worker = AgentFlags(tools=ToolFlags(tools="grep", mcp=False, workspace="sandbox"))
    flags, config = on_worker(batch, worker, Config(deny=["a"]), Config(deny=["b"]))
    assert (flags.permissions, config.deny) == (PermissionFlags(deny=["shell"]), ["b", "a"])
    assert flags.tools == worker.tools
    with pytest.raises(ConfigError, match="started with --tools grep"):
        on_worker(AgentFlags(tools=ToolFlags(tools="grep,shell")), worker)


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        (model("compat:m", "http://me:secret@127.0.0.1:1"), "Temporal would store"),
        (model("compat:m", "http://127.0.0.1:1?key=secret"), "Temporal would store"),
        (AgentFlags(tools=ToolFlags(workspace="sandbox")), "each worker sets its own --workspace"),
        (
            AgentFlags(permissions=PermissionFlags(allow=["grep"])),
            "each worker sets its own --allow",
        ),
        (AgentFlags(budgets=BudgetFlags(budget_turns=9)), "cannot share a budget"),
    ],
)
def test_what_cannot_travel_is_refused(flags, fault):
    with pytest.raises(ConfigError, match=fault) as raised:
        on_worker(flags)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("settings", [{"model": {}, "new": 1}, {"model": {"new": 1}}])
def test_an_older_worker_does_not_ignore_a_setting(settings):
    with pytest.raises(ConfigError, match=r"'new'\. Upgrade"):
        Job.read(settings)


def test_a_worker_needs_the_same_agent_files_however_they_were_saved(tmp_path, monkeypatch):
    def write(name, text):
        (tmp_path / f"{name}.md").write_bytes(text.encode())

    monkeypatch.chdir(tmp_path)
    write("child", "---\nname: child\nextends: parent\n---\n")
    write("parent", parent := "---\nname: parent\nmodel: ollama:m\n---\nBe brief.\n")
    job = Job.read(Job.of(AgentFlags(), Config(), None, ["+child"]).settings())
    write("parent", "\ufeff" + parent.replace("\n", "\r\n"))
    assert job.team(Config())[0].name == "child" and job.model["model"] == "ollama:m"
    write("parent", parent.replace("brief", "long"))
    with pytest.raises(ConfigError, match=r"child\.md, or a file that goes with it, differs"):
        job.team(Config())


def test_stored_settings_rank_below_a_file_on_a_worker_too(tmp_path, monkeypatch):
    """Whatever a worker takes as a flag would win over the file and over its steps."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.md").write_text("---\nname: a\n---\n", encoding="utf-8")
    (tmp_path / "b.md").write_text("---\nname: b\nprotocol: xml\n---\n", encoding="utf-8")
    config = Config(models={"ollama:m": StoredModel.of(protocol="json", temperature=0.7)})
    sent = json.dumps(Job.of(model("ollama:m"), config, None, ["+a", "+b"]).settings())
    workers_own = StoredModel.of(base_url=WORKERS, temperature=0.1)
    job = Job.read(json.loads(sent))
    flags, config = job.on_worker(AgentFlags(), Config(models={"ollama:m": workers_own}))
    choice = flags.model.choose(config)
    assert choice.flagged == Settings()
    assert choice.stored == Settings(protocol="json", temperature=0.7)
    assert choice.base_url == WORKERS


def test_a_job_that_needs_nothing_new_suits_an_older_worker():
    config = Config(models={"ollama:m": StoredModel.of(coach=True)})
    settings = Job.of(model("ollama:m"), config, None).settings()
    assert settings == {"model": {"model": "ollama:m", "protocol": "auto", "coach": True}}
