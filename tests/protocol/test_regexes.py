import re
import sys

from forge.protocol.reading.dialects import DIALECTS
from forge.protocol.regexes import regex


def test_a_pattern_is_compiled_when_first_used_and_with_its_flags():
    assert regex("(").pattern == "("
    assert regex("a.", re.DOTALL).findall("a\nab") == ["a\n", "ab"]


def test_every_pattern_of_the_parser_compiles():
    modules = [it for name, it in sys.modules.items() if name.startswith("forge.protocol.")]
    values = [value for module in modules for value in vars(module).values()]
    values += [item for value in values if type(value) is dict for item in value.values()]
    values += [dialect.head for dialect in DIALECTS]
    patterns = [value for value in values if type(value) is type(regex(""))]
    assert len(patterns) > 50
    assert all(pattern.flags & re.UNICODE or pattern.flags & re.ASCII for pattern in patterns)
