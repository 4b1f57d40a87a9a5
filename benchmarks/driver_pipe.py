"""A driver's end of the pipe to peer_task.py: a line of JSON a message. It needs no package."""

import json
import sys


class Pipe:
    def __init__(self) -> None:
        self._out, sys.stdout = sys.stdout, sys.stderr  # What the peer prints is not a message.
        self.task = self._ask(ready=True)

    def call(self, name: str, arguments: dict, not_found: type[Exception] = ValueError) -> object:
        """A tool's result. Bad arguments raise TypeError, as they would in a Python function."""
        match self._ask(tool_name=name, arguments=arguments):
            case {"invalid": mistake}:
                raise TypeError(mistake)
            case {"error": error}:
                raise not_found(error)
            case reply:
                return reply["result"]

    def finish(self, **ending: str) -> None:
        """Give `answer` or `gave_up`, and wait to be ended."""
        self.tell(**ending)
        sys.stdin.read()

    def tell(self, **message: object) -> None:
        print(json.dumps(message, default=str), file=self._out, flush=True)

    def _ask(self, **message: object) -> dict:
        self.tell(**message)
        return json.loads(sys.stdin.readline())
