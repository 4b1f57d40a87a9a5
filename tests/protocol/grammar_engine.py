"""llguidance, the grammar engine inside mistral.rs and vLLM, on a vocabulary of single bytes."""

import json

import llguidance

from forge.protocol.grammar.patterns import Alternatives, Chars, Production, Repeat, Series

_LETTERS = "abc xyz019.,:\n\"'&{}[]`"


class _Bytes:
    tokens = (*(bytes([value]) for value in range(256)), b"\xff<end>")
    eos_token_id = 256
    bos_token_id = None

    def __call__(self, text):
        return list(text.encode() if isinstance(text, str) else text)


_TOKENIZER = llguidance.LLTokenizer(llguidance.TokenizerWrapper(_Bytes()))


class Engine:
    def __init__(self, constraint, kind):
        if kind == "json_schema":
            constraint = json.dumps(constraint)
        grammar = llguidance.grammar_from(kind, constraint)
        self._start = llguidance.LLMatcher(_TOKENIZER, grammar, log_level=0)
        assert not self._start.is_error(), self._start.get_error()

    def admits(self, text):
        matcher, tokens = self._start.deep_copy(), list(text.encode())
        return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


def sample(pattern, random):
    """A text that the pattern admits, as a model that chose at random would write it."""
    match pattern:
        case Chars(members, negated):
            return random.choice([c for c in _LETTERS if c not in members] if negated else members)
        case Series(parts):
            return "".join(sample(part, random) for part in parts)
        case Alternatives(parts):
            return sample(random.choice(parts), random)
        case Repeat(part, least, most):
            times = least + random.choice([0, 0, 1, 1, 2])
            return "".join(sample(part, random) for _ in range(min(times, most or times)))
        case Production(_, body):
            return sample(body, random)
    return pattern
