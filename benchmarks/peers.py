"""Other people's programs, each in a virtual environment of its own."""

import os
import subprocess
import sys
from pathlib import Path

PINS = {
    "agno": "agno[openai]==3.1.10",
    "forge-guardrails": "forge-guardrails==0.10.0",
    "openai-agents": "openai-agents==0.28.0",
    "pydantic-ai": "pydantic-ai-slim[openai]==2.82.0",
    "smolagents": "smolagents[openai]==1.26.0",
}
_TELEMETRY_OFF = {
    "AGNO_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
_NOT_INHERITED = ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "OPENAI_API_KEY", "OPENAI_BASE_URL")


def pinned_python(folder: Path, name: str, python: str = sys.executable) -> Path:
    return peer_python(folder, name, PINS[name], python=python)


def peer_python(folder: Path, name: str, *requirements: str, python: str = sys.executable) -> Path:
    """The interpreter of `folder/name`, which is made if it is missing or out of date.

    pip compiles what it installs, so import times are those of compiled bytecode.
    """
    home = folder.absolute() / name
    interpreter = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    # Written last, so that an interrupted install is repeated.
    stamp, wanted = home / "installed.txt", "\n".join(requirements)
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != wanted:
        print(f"Installing {' '.join(requirements)} in {home}", file=sys.stderr)
        pip = [interpreter, "-m", "pip", "--quiet", "--disable-pip-version-check"]
        try:
            subprocess.run([python, "-m", "venv", home], check=True)
            subprocess.run([*pip, "install", *requirements], check=True, env=peer_environment())
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(f"Could not install {name} with {python}: {error}") from None
        stamp.write_text(wanted, encoding="utf-8")
    return interpreter


def peer_environment() -> dict[str, str]:
    """The variables to run a peer with: telemetry off, and no way to the user's OpenAI account."""
    inherited = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
    return inherited | _TELEMETRY_OFF
