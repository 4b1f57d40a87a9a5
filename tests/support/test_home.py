from forge._support.home import cache_dir, config_dir, data_dir


def test_forge_home_moves_every_folder(forge_home):
    assert config_dir() == forge_home
    assert data_dir() == forge_home / "data"
    assert cache_dir() == forge_home / "cache"


def test_a_relative_home_is_made_absolute(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORGE_HOME", "here")
    assert config_dir() == tmp_path / "here"


def test_an_empty_home_means_the_usual_places(monkeypatch):
    monkeypatch.setenv("FORGE_HOME", "")
    for folder in (config_dir(), data_dir(), cache_dir()):
        assert folder.is_absolute()
        assert "forge" in folder.parts
