"""A private Ollama on a free loopback port, with one model imported from a GGUF file."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

MODEL = "benchmark"
_START_SECONDS = 60


@contextmanager
def ollama_server(gguf: Path, program: str = "ollama", **parameters: int) -> Iterator[str]:
    """Yields the base URL. The model is named `MODEL`, and is deleted with the server.

    `parameters`, such as `num_ctx`, go in its Modelfile, and so hold for every client.
    """
    if shutil.which(program) is None:
        raise SystemExit(f"{program} was not found. Install Ollama, or give the program's path.")
    if not gguf.is_file():
        raise SystemExit(f"{gguf} is not a file. Give the path of a GGUF model.")
    address = f"127.0.0.1:{free_port()}"
    with tempfile.TemporaryDirectory(prefix="forge-ollama-") as folder:
        environment = os.environ | {
            "HOME": folder,  # Ollama writes a key pair there.
            "OLLAMA_HOST": address,
            "OLLAMA_KEEP_ALIVE": "-1",
            "OLLAMA_MODELS": str(Path(folder, "models")),
            "OLLAMA_NO_CLOUD": "1",
        }
        log, modelfile = Path(folder, "log"), Path(folder, "Modelfile")
        settings = "".join(f"PARAMETER {name} {value}\n" for name, value in parameters.items())
        modelfile.write_text(f'FROM "{gguf.absolute()}"\n{settings}', encoding="utf-8")
        with log.open("wb") as output:
            server = subprocess.Popen(
                [program, "serve"], env=environment, stdout=output, stderr=output
            )
        try:
            _wait_for(server, f"http://{address}", log)
            create = [program, "create", MODEL, "-f", modelfile]
            created = subprocess.run(create, env=environment, capture_output=True)
            if created.returncode:
                raise SystemExit(f"Ollama could not import {gguf}: {_last_line(created.stderr)}")
            yield f"http://{address}"
        finally:
            server.terminate()
            server.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _wait_for(server: subprocess.Popen[bytes], url: str, log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{url}/api/version", trust_env=False)
        except httpx.TransportError:
            time.sleep(0.2)
        else:
            return
    raise SystemExit(f"Ollama did not start: {_last_line(log.read_bytes())}")


def _last_line(output: bytes) -> str:
    return output.decode("utf-8", "replace").strip().rpartition("\n")[2]
