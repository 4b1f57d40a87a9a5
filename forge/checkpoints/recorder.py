"""The agent's side of checkpoints: a turn, and the calls in it that may change files."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial

from forge._support.threads import in_thread
from forge.checkpoints.changes import Checkpoint, CheckpointError
from forge.checkpoints.git import store_failure
from forge.checkpoints.pruning import prune, prune_other_folders
from forge.checkpoints.scanning import SECONDS, Deadline
from forge.checkpoints.store import CheckpointStore
from forge.checkpoints.watching import HEARTBEAT_SECONDS, Watch, finish_abandoned
from forge.events import Emit, WarningEvent
from forge.messages import new_id
from forge.tools.effect import Effect

REMOTE = "A remote workspace has no checkpoints, so Forge cannot show or undo its changes."

# Programs that no option makes write, with nothing that a shell would run or redirect.
_READER = r" *(?:cat|grep|head|ls|pwd|tail|wc)(?: [^|;&<>`$(){}\n]*)?"
_ONLY_READS = re.compile(rf"{_READER}(?:\|{_READER})*")


class CheckpointRecorder:
    """For one agent and its subagents. With no `store`, the workspace is on another machine.

    A failure is told once, as a warning, and never keeps a call from running.
    """

    def __init__(self, store: CheckpointStore | None) -> None:
        self.store = store
        self._turn: Checkpoint | None = None
        self._emit: Emit = lambda event: None
        self._named: set[str] = set()
        self._watch: Watch | None = None
        self._running_calls = 0
        self._one_at_a_time = asyncio.Lock()
        self._too_large = ""
        self._is_stuck = False
        self._told: set[str] = set()

    @contextlib.contextmanager
    def turn(self, conversation: str, emit: Emit) -> Iterator[None]:
        if self._turn is not None:  # A subagent's, which is a part of its parent's.
            yield
            return
        self._turn = Checkpoint(new_id(), conversation)
        self._emit = emit
        self._named = set()
        try:
            yield
        finally:
            self._turn = None

    def take_notes(self, conversation: str) -> str:
        """What the model has to be told of turns that were undone, here or by another process."""
        return self.store.take_notes(conversation) if self.store else ""

    @contextlib.asynccontextmanager
    async def call(self, effect: Effect) -> AsyncIterator[None]:
        """Record what changes meanwhile: the paths of an edit, or else anything in the folder."""
        if self._turn is None or _changes_no_files(effect):
            yield
            return
        if self.store is None:
            self._warn(REMOTE)
            yield
            return
        self._named.update(effect.paths)
        is_edit = effect.kind == "write" and bool(effect.paths)
        # A command may go on to change a hidden file that an edit has made part of this turn.
        paths = effect.paths if is_edit else tuple(self._named)
        self._running_calls += 1
        heartbeat = asyncio.create_task(self._beat())
        try:
            start = partial(self._start, self.store, self._turn, paths, whole=not is_edit)
            await self._run(start, may_be_cut_short=True)
            yield
        finally:
            heartbeat.cancel()
            self._running_calls -= 1
            if not self._running_calls:
                await self._run(self._finish, may_be_cut_short=False)

    def _start(
        self,
        store: CheckpointStore,
        turn: Checkpoint,
        paths: tuple[str, ...],
        deadline: Deadline,
        *,
        whole: bool,
    ) -> None:
        with store.locked(deadline):
            finish_abandoned(store, deadline)
            self._watch = self._watch or Watch(store, turn, too_large=self._too_large)
            self._watch.cover(paths, deadline, whole=whole)

    def _finish(self, deadline: Deadline) -> None:
        if (watch := self._watch) is None:
            return
        self._watch = None
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(watch.store.locked(deadline))
                watch.finish(deadline)
            finally:
                watch.release()
            self._too_large = watch.too_large
            if self._turn is not None:
                self._turn = watch.turn
            prune(watch.store)
        prune_other_folders(watch.store)

    async def _run(self, step: Callable[[Deadline], None], *, may_be_cut_short: bool) -> None:
        """Run a step on a thread. A cancel waits for it, so that no call's changes are lost."""
        if self._is_stuck:
            return
        async with self._one_at_a_time:
            deadline = Deadline()
            work = asyncio.create_task(in_thread(self._attempt, step, deadline))
            try:
                await asyncio.wait([work], timeout=2 * SECONDS)
            except asyncio.CancelledError:
                deadline.is_cancelled = may_be_cut_short
                await asyncio.wait([work], timeout=2 * SECONDS)
                raise
            finally:
                self._is_stuck = not work.done()
        fault = "The disk is not responding." if self._is_stuck else work.result()
        if fault:
            self._warn(f"Changes may be missing from `forge diff` and `forge undo`. {fault}")
        if too_large := (self._watch.too_large if self._watch else self._too_large):
            self._warn(
                "`forge undo` can undo file edits in this folder, but not what commands change, "
                f"because {too_large}. Run Forge in a smaller folder, or hide some of it with "
                ".gitignore."
            )

    def _attempt(self, step: Callable[[Deadline], None], deadline: Deadline) -> str:
        """Gives what went wrong, if anything."""
        assert self.store is not None
        try:
            step(deadline)
        except CheckpointError as error:
            return str(error)
        except OSError as error:
            return str(store_failure(self.store.folder, error.strerror or error))
        return ""

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            if watch := self._watch:
                watch.beat()

    def _warn(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            self._emit(WarningEvent(message))


def _changes_no_files(effect: Effect) -> bool:
    if effect.command is not None:
        return _ONLY_READS.fullmatch(effect.command) is not None
    return effect.kind in ("read", "network")
