"""Keeps .venv in step with pyproject.toml. Needs only the standard library."""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"

# What was last installed or, if set-up was interrupted, which step it was in.
_STATE = VENV / "forge-setup"
_CREATING, _INSTALLING = "creating", "installing"


def set_up(extra, *pip_options):
    """Install Forge, editable, with "all" or with "dev", which includes it."""
    try:
        with open(ROOT / "pyproject.toml", "rb") as project:
            fcntl.flock(project, fcntl.LOCK_EX)  # Two first runs would install over each other.
            digest = hashlib.sha256(bytes(ROOT) + project.read()).hexdigest()
            state = _STATE.read_text(encoding="utf-8") if _STATE.exists() else ""
            if state == _CREATING or not (BIN / "python").exists():
                _create()
                state = ""
            if state not in (f"{extra} {digest}", f"dev {digest}"):
                _install(extra, pip_options, repair=state == _INSTALLING)
                _STATE.write_text(f"{extra} {digest}", encoding="utf-8")
    except OSError as error:
        sys.exit(f"Cannot set up {VENV}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _create():
    python = _python()
    shutil.rmtree(VENV, ignore_errors=True)
    VENV.mkdir(exist_ok=True)
    _STATE.write_text(_CREATING, encoding="utf-8")
    if not _succeeds(python, "-m", "venv", VENV):
        sys.exit(f"Cannot create {VENV}. On Debian and Ubuntu, install python3-venv first.")


def _install(extra, pip_options, repair):
    print(f"Setting up {VENV}. This happens once.", file=sys.stderr)
    _STATE.write_text(_INSTALLING, encoding="utf-8")
    # A package that was cut off half-way can look installed.
    options = [*pip_options, *(["--ignore-installed"] if repair else [])]
    pip = [BIN / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if not _succeeds(*pip, *options, "--editable", f".[{extra}]"):
        sys.exit(f"pip failed, for the reason above. Run this again, or delete {VENV} first.")


def _python():
    if sys.version_info[:2] >= (3, 11):  # noqa: UP036 (this file is run by any python3)
        return sys.executable
    for minor in range(11, 20):
        found = shutil.which(f"python3.{minor}")
        if found and subprocess.run([found, "-V"], capture_output=True).returncode == 0:
            return found
    sys.exit(f"Forge needs Python 3.11 or newer, and python3 is {sys.version.split()[0]}.")


def _succeeds(*command):
    """Piped input and stdout belong to the command that the user asked for."""
    return subprocess.call(command, cwd=ROOT, stdin=subprocess.DEVNULL, stdout=sys.stderr) == 0
