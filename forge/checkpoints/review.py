"""The user's side of checkpoints: showing what turns changed, and undoing the last one.

`conversation` is an id or its start. With None, the folder's latest turn is taken, whoever ran it.
"""

from __future__ import annotations

import contextlib
import stat
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import frozen

from forge.checkpoints.changes import Change, Checkpoint, CheckpointError, combined, some_of
from forge.checkpoints.git import git_mode
from forge.checkpoints.restoring import Restoration
from forge.checkpoints.scanning import Deadline
from forge.checkpoints.store import CheckpointStore
from forge.checkpoints.uncopied import moves_in
from forge.checkpoints.watching import finish_abandoned
from forge.errors import ConfigError
from forge.prompts import notes

_MOST_LISTED = 40


@frozen
class TurnDiff:
    """`patch` is in Git's format, and `remarks` tell of what that cannot show."""

    patch: str
    remarks: Sequence[str]


def diff(store: CheckpointStore, conversation: str | None, *, all_turns: bool) -> TurnDiff:
    with _checkpoints(store, conversation) as found:
        if not found:
            return TurnDiff("", [_none_found(store, conversation)])
        last = found[-1]
        turns = [c for c in found if c.conversation == last.conversation] if all_turns else [last]
        changes = combined(change for turn in turns for change in turn.changes)
        patch = b"".join(_patch(store, each) for each in _rounds(changes))
    remarks = [*_not_in_a_patch(changes), *dict.fromkeys(gap for t in turns for gap in t.gaps)]
    if not changes:
        remarks.append("The turns' changes cancel out.")
    return TurnDiff(patch.decode("utf-8", "backslashreplace"), remarks)


def preview_undo(store: CheckpointStore, conversation: str | None) -> tuple[Checkpoint, str]:
    """The checkpoint that `undo` would take, and what it would do."""
    with _checkpoints(store, conversation) as found:
        checkpoint, restoration = _plan(store, conversation, found)
    return checkpoint, _report(checkpoint, restoration, "This undoes", [])


def undo(store: CheckpointStore, conversation: str | None, agreed: Checkpoint | None = None) -> str:
    """Undo the last turn that changed files, which must be `agreed` if given. Gives a report."""
    with _checkpoints(store, conversation) as found:
        checkpoint, restoration = _plan(store, conversation, found)
        if agreed is not None and checkpoint != agreed:
            raise CheckpointError(
                "Nothing was undone, because another turn has run in the meantime. Try again."
            )
        remaining = restoration.apply()
        files = [c.path for c in checkpoint.changes if c.can_be_undone and not _is_folder(c)]
        if undone := [*files, *restoration.moves, *restoration.moves.values()]:
            store.leave_note(checkpoint.conversation, notes.UNDONE.format(paths=some_of(undone)))
        store.delete(checkpoint)
    return _report(checkpoint, restoration, "Undid", remaining)


@contextlib.contextmanager
def _checkpoints(store: CheckpointStore, conversation: str | None) -> Iterator[list[Checkpoint]]:
    store.require_usable()
    if not store.folder.exists():
        yield []
        return
    deadline = Deadline()
    with store.locked(deadline):
        finish_abandoned(store, deadline)
        found = [c for c in store.checkpoints() if c.conversation.startswith(conversation or "")]
        exact = [checkpoint for checkpoint in found if checkpoint.conversation == conversation]
        if conversation is not None and not exact and len({c.conversation for c in found}) > 1:
            raise ConfigError(
                f"Several conversations have an id that starts with {conversation!r}. "
                "Give more of the id."
            )
        yield exact or found


def _plan(
    store: CheckpointStore, conversation: str | None, found: list[Checkpoint]
) -> tuple[Checkpoint, Restoration]:
    if any(store.watches.glob("*.json")):
        raise CheckpointError("Forge is running a call in this folder. Undo when that has ended.")
    if not found:
        raise CheckpointError(f"There is nothing to undo. {_none_found(store, conversation)}")
    return found[-1], Restoration(store, found[-1])


def _none_found(store: CheckpointStore, conversation: str | None) -> str:
    if conversation is not None:
        return f"Conversation {conversation} has no checkpoint in {store.root}."
    return (
        f"No turn has a checkpoint in {store.root}. "
        "Checkpoints belong to the folder that Forge ran in, and a remote workspace has none."
    )


def _rounds(changes: Sequence[Change]) -> list[list[Change]]:
    """Groups in which no path comes twice, as a patch can show only one change of each."""
    rounds: dict[int, list[Change]] = {}
    seen: Counter[str] = Counter()
    for change in filter(_fits_a_patch, changes):
        rounds.setdefault(seen[change.path], []).append(change)
        seen[change.path] += 1
    return list(rounds.values())


def _patch(store: CheckpointStore, changes: list[Change]) -> bytes:
    before = {c.path: c.before for c in changes if c.before and not c.before.is_folder}
    after = {c.path: c.after for c in changes if c.after and not c.after.is_folder}
    return store.objects.diff(before, after)


def _fits_a_patch(change: Change) -> bool:
    parts = change.path.lower().split("/")
    is_link = any(stat.S_ISLNK(version.mode) for version in change.versions)
    git_refuses_it = ".git" in parts or (is_link and ".gitmodules" in parts)
    return all(version.has_copy for version in change.versions) and not git_refuses_it


def _not_in_a_patch(changes: Sequence[Change]) -> Iterator[str]:
    moves = moves_in(changes)
    if moves:
        pairs = [f"{old} to {new}" for old, new in moves.items()]
        yield f"Moved, but too large or hidden to show: {some_of(pairs)}."
    moved = {*moves, *moves.values()}
    if unfit := [c.path for c in changes if not _fits_a_patch(c) and c.path not in moved]:
        yield f"Changed, but too large or hidden to show: {some_of(unfit)}."
    parents = {change.path.rpartition("/")[0] for change in changes}
    for change in filter(_fits_a_patch, changes):
        before = change.before
        after = change.after
        if before and after and stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode):
            is_shown = not before.is_folder and git_mode(before) != git_mode(after)
            if before.mode != after.mode and not is_shown:
                modes = f"{stat.S_IMODE(before.mode):o} to {stat.S_IMODE(after.mode):o}"
                yield f"The mode of {change.path} went from {modes}."
        elif _is_folder(change) and change.path not in parents:
            yield f"{'New' if after else 'Deleted'} folder: {change.path}"


def _report(
    checkpoint: Checkpoint, restoration: Restoration, verb: str, remaining: Sequence[str]
) -> str:
    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(checkpoint.time))
    lines = [f"{verb} the turn of {when} in conversation {checkpoint.conversation}:"]
    steps = [f"move    {new} to {old}" for old, new in restoration.moves.items()]
    for change in restoration.changes:
        if change.path not in remaining:
            action = "restore" if change.before else "delete "
            steps.append(f"{action} {change.path}{'/' if _is_folder(change) else ''}")
    if len(steps) > _MOST_LISTED:
        steps[_MOST_LISTED:] = [f"and {len(steps) - _MOST_LISTED:,} more"]
    lines += [f"  {step}" for step in steps or ["no file to put back"]]
    moved = {*restoration.moves, *restoration.moves.values()}
    left = [c for c in checkpoint.changes if not c.can_be_undone and c.path not in moved]
    kept = [change.path for change in left if change.may_be_only_copy]
    reasons = {
        "Not restored, as too large or hidden": [c.path for c in left if not c.may_be_only_copy],
        "Kept, as it may be all that is left of something large or hidden": kept,
        "Kept, as it holds other files": remaining,
    }
    lines += [f"{reason}: {some_of(paths)}." for reason, paths in reasons.items() if paths]
    return "\n".join([*lines, *checkpoint.gaps])


def _is_folder(change: Change) -> bool:
    return all(version.is_folder for version in change.versions)
