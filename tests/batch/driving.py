"""Files of tasks and results, a model that takes steps, and `forge` in a process of its own."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.scripting import call, done


def write_tasks(path, count):
    with path.open("w", encoding="utf-8") as file:
        for number in range(count):
            print(json.dumps({"id": number, "prompt": f"Do job-{number}."}), file=file)
    return path


def read_results(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def place_of(request):
    """The job that a request is about, and how many replies it has had."""
    replies = [m for m in request.body["messages"] if m["role"] == "assistant"]
    return int(re.search(rb"job-(\d+)", request.raw)[1]), len(replies)


def stepping(request, steps=2):
    """Each step leaves a line in the file `effects`, however often it is run."""
    job, step = place_of(request)
    if step < steps:
        return call("shell", command=f"echo {job}.{step} >> effects")
    return done(f"did {job}")


def effects(folder):
    path = folder / "effects"
    return path.read_text(encoding="utf-8").split() if path.exists() else []


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


class Forge(subprocess.Popen):
    def __init__(self, folder, *arguments, **variables):
        self._log = folder / f"log-{os.urandom(4).hex()}"
        command = [sys.executable, "-m", "forge", *map(str, arguments)]
        env = {k: v for k, v in os.environ.items() if not k.startswith("TEMPORAL_")}
        env.pop("FORGE_API_KEY", None)
        with self._log.open("wb") as log:
            super().__init__(command, cwd=folder, env=env | variables, stdout=log, stderr=log)

    @property
    def said(self):
        return self._log.read_text(encoding="utf-8")

    def wait_to_say(self, text):
        wait_until(lambda: text in self.said or self.poll() is not None)
        assert text in self.said, self.said


@contextmanager
def forge_processes(folder):
    """Yields a function that starts one. All are killed at the end."""
    started = []

    def start(*arguments, **variables):
        started.append(Forge(folder, *arguments, **variables))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            process.kill()
            process.wait()
