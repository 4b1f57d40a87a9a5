"""Three OpenAI clients do one tool task, straight on Ollama and then through Forge's server.

    python benchmarks/serve_clients.py MODEL.gguf --peers FOLDER [--ollama PROGRAM]

The task is solved if the tool ran and the answer holds the number that only the tool knows.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

from ollama_server import MODEL, ollama_server
from peers import peer_environment, pinned_python
from served import forge_server

PEERS = ("pydantic-ai", "openai-agents")
TASK = Path(__file__).with_name("serve_task.py")


def attempt(python: Path, client: str, route: str, url: str) -> bool:
    started = time.monotonic()
    command = [python, TASK, client, url, MODEL]
    ran = subprocess.run(command, env=peer_environment(), stdout=subprocess.PIPE, check=True)
    outcome = json.loads(ran.stdout.splitlines()[-1])
    print(
        f"{client:14} {route:7} {'solved' if outcome['solved'] else 'failed'}"
        f" {outcome['calls']} calls {time.monotonic() - started:5.1f} s  {outcome['said']!r:.170}",
        flush=True,
    )
    return outcome["solved"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("gguf", type=Path, help="a model whose chat template has no tools")
    parser.add_argument("--peers", type=Path, required=True, help="folder for their environments")
    parser.add_argument("--ollama", default="ollama", help="the Ollama program")
    arguments = parser.parse_args()

    pythons = {"openai": Path(sys.executable)}
    pythons |= {name: pinned_python(arguments.peers, name) for name in PEERS}
    with ollama_server(arguments.gguf, arguments.ollama) as ollama:
        for client, python in pythons.items():
            attempt(python, client, "direct", f"{ollama}/v1")
        with forge_server(f"ollama:{MODEL}", ollama) as (url, _):
            solved = [attempt(python, client, "forge", url) for client, python in pythons.items()]
    sys.exit(not all(solved))


if __name__ == "__main__":
    main()
