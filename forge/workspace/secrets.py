"""Environment variables that commands are not given."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_SECRET = re.compile(
    r"(^|_)((API_?KEY|ACCESS_KEY|PRIVATE_KEY|TOKEN|CREDENTIALS?)$|SECRET(_|$))|PASSW(OR)?D$",
    re.IGNORECASE,
)


def is_withheld(name: str, allowed: Iterable[str] = ()) -> bool:
    """Whether a name looks like a secret's, and matches none of the `allowed` names or globs."""
    return bool(_SECRET.search(name)) and not any(fnmatchcase(name, glob) for glob in allowed)


def without_secrets(allowed: Iterable[str] = ()) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not is_withheld(name, allowed)}


def allowed_names(allow_env: Iterable[str]) -> tuple[str, ...]:
    # Taken letter by letter, the string "NPM_*" would allow everything.
    return (allow_env,) if isinstance(allow_env, str) else tuple(allow_env)
