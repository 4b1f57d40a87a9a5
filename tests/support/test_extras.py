import re
import shlex
import tomllib
from pathlib import Path

import pytest

from forge import ConfigError
from forge._support.extras import how_to_install, require_extra

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = PROJECT["project"]["optional-dependencies"]


def names(requirements):
    return sorted(re.split("[<>=]", each)[0] for each in requirements)


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"all", "dev"}))
def test_a_missing_extra_gives_a_command_that_needs_no_clone(extra):
    with pytest.raises(ConfigError, match=f"'{extra}' extra \\(absent_module is") as caught:
        require_extra(extra, "json", "absent_module")
    (line,) = str(caught.value).splitlines()
    assert names(shlex.split(line.partition("Run: pip install ")[2])) == names(EXTRAS[extra])


def test_an_extra_that_the_installed_metadata_lacks_is_installed_from_the_clone():
    assert how_to_install("newer").endswith('pip install ".[newer]"')
