import pytest
import yaml

from forge.cli.flags.models import ModelFlags
from forge.cli.setup.config import Config, load_config
from tests.scripting import done


def test_set_show_and_unset_keep_the_users_comments(forge, forge_home):
    path = forge_home / "config.yaml"
    path.write_text("# Mine\r\nhistory_enabled: no\r\n", encoding="utf-16")
    forge("config", "set", "model-alias", "big", "ollama:qwen3:32b")
    forge("config", "set", "model", "big")
    forge("config", "set", "context_window", "16384")
    forge("config", "set", "default_base_agent", "none")
    shown = yaml.safe_load(forge("config", "show").out)
    assert (shown["model"], shown["history_enabled"]) == ("big", False)
    assert shown["models"] == {"ollama:qwen3:32b": {"context_window": 16384}}
    assert shown["default_base_agent"] == "none"
    forge("config", "unset", "model")
    assert load_config().model is None
    assert path.read_text(encoding="utf-8").startswith("# Mine\n")


def test_flag_over_variable_over_agent_over_settings(monkeypatch):
    config = Config(model="ollama:stored", model_aliases={"short": "ollama:flag"})
    assert ModelFlags().choose(Config()).name == "local:"
    assert ModelFlags().choose(config).name == "ollama:stored"
    assert ModelFlags().choose(config, "ollama:agent").name == "ollama:agent"
    monkeypatch.setenv("FORGE_MODEL", "ollama:variable")
    assert ModelFlags().choose(config, "ollama:agent").name == "ollama:variable"
    assert ModelFlags(model="short").choose(config, "ollama:agent").name == "ollama:flag"


def test_another_provider_does_not_inherit_the_url():
    flags = ModelFlags(base_url="http://127.0.0.1:1")
    assert flags.switched("ollama:a", "ollama:b", Config()).base_url == flags.base_url
    assert flags.switched("ollama:a", "openai:b", Config()).base_url is None


def test_sampling_flags_reach_the_server(forge, model):
    server = model(done())
    forge("run", "--temperature", "0.5", "--reasoning-effort", "low", "go")
    assert server.requests[0].body.items() >= {("temperature", 0.5), ("reasoning_effort", "low")}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("modle x", "Did you mean model?"),
        ("model qwen3:4b", "ollama:qwen3:4b"),
        ("model-alias big", "model-alias NAME MODEL"),
        ("history_enabled maybe", "true or false"),
        ("context_window lots", "a whole number"),
        ("protocol jsn", "Did you mean json?"),
        ("deny shell:", "is not a rule"),
    ],
)
def test_a_bad_setting_is_not_stored(forge, forge_home, words, advice):
    assert forge("config", "set", *words.split()).failed_with(2, advice)
    assert not (forge_home / "config.yaml").exists()


def test_a_misspelt_name_in_the_file_gets_its_line(forge, forge_home):
    (forge_home / "config.yaml").write_text("\nmodle: x\n", encoding="utf-8")
    assert forge("run", "go").failed_with(2, "config.yaml:2: unknown name 'modle'")
