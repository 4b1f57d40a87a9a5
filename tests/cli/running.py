"""Running the `forge` command: in this process, or as a child on a terminal."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from attrs import frozen

COMMAND = [sys.executable, "-m", "forge"]


@frozen
class Ran:
    code: int
    out: str
    err: str

    def failed_with(self, code, words):
        """Whether the command printed only one line of error, with these words in it."""
        assert (self.code, self.out) == (code, ""), self.err
        assert re.fullmatch(r"Error: .*\n", self.err), self.err
        return words in self.err


def said(request):
    return "\n".join(message["content"] for message in request.body["messages"])


def write_agent(name, fields="", body="", folder="agents"):
    path = Path(folder, f"{name}.md")
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"---\nname: {name}\n{fields}\n---\n{body}", encoding="utf-8")
    return path


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Terminal:
    def __init__(self, descriptor, process):
        self._descriptor, self.process = descriptor, process
        self._unread = b""

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def interrupt_the_read(self):
        """Python misses a signal that comes between printing a prompt and starting to read."""
        child = psutil.Process(self.process.pid)
        wait_until(lambda: child.status() == psutil.STATUS_SLEEPING)
        child.send_signal(signal.SIGINT)

    def expect(self, text):
        """What has been shown, from the last expected text up to this one."""
        while text.encode() not in self._unread:
            assert select.select([self._descriptor], [], [], 100)[0], self._unread
            self._unread += os.read(self._descriptor, 65536)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()


@contextmanager
def on_a_terminal(*arguments):
    ours, theirs = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = {**os.environ, "TERM": "xterm", "NO_COLOR": ""}
    with subprocess.Popen([*COMMAND, *arguments], env=env, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
