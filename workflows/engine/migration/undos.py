"""Updates the compensation entries, so that each finished step is undone as the new version says."""

from datetime import datetime

from msgspec.structs import replace

from workflows.engine.migration_plan import Action, Entry, Item, Move, Past


def carry(move: Move) -> None:
    undoing = {execution.undo.entry: execution.step for execution in move.machine.live() if execution.undo}
    kept = []
    for entry in move.transfer.entries:
        if entry.step_run in undoing:
            _change(move, entry, replace(entry, compensation_step=undoing[entry.step_run]), "kept")
        elif entry.status == "pending" and (successor := _successor(move, entry)):
            _change(move, entry, successor, "kept")
            kept.append(successor)
        elif entry.status == "pending":
            _change(move, entry, replace(entry, status="skipped"), "dropped")
    for entry in (added := _newly_undoable(move)):
        move.plan.added_entries.append(entry)
        _change(move, entry, entry, "added")
    move.pending = kept + added
    if added:
        move.machine.snapshot.owes = True
        move.plan.entry_order.extend(entry.step_run for entry in _in_order(move, kept, added))


def _successor(move: Move, entry: Entry) -> Entry | None:
    """The entry in the new version, if any. A removed step keeps its entry while its compensation step exists."""
    _, after = move.versions(entry.step)
    row = move.rows.get(entry.step_run)  # an inherited entry has none
    if after and (row is None or after.kind == row.kind):
        return replace(entry, step=after.id, compensation_step=after.compensation) if after.compensation else None
    undo = move.to(entry.compensation_step)
    is_there = undo in move.new.steps and undo not in move.new.forks.nesting
    return replace(entry, compensation_step=undo) if is_there else None


def _change(move: Move, was: Entry, now: Entry, action: Action) -> None:
    if now != was:
        move.plan.changed_entries.append(now)
    note = f"{'It was to be' if action == 'dropped' else 'It is'} undone by `{now.compensation_step}`."
    row = move.rows.get(now.step_run)
    move.plan.items.append(Item("compensation", action, now.step, row.index if row else None, now.step_run, note=note))


def _newly_undoable(move: Move) -> list[Entry]:
    """The work since the last `commit` that only the new version names a compensation for."""
    rows, live = move.rows.values(), move.machine.snapshot.executions
    commits = (row for row in rows if row.kind == "commit" and row.status == "completed")
    committed = max((_end(move, row) for row in commits), default=None)
    entered = {entry.step_run for entry in move.transfer.entries}
    wholes = {(row.step, row.iteration) for row in rows if row.index is not None}
    added = []
    for row in rows:
        before, after = move.versions(row.step)
        if not (before and after and after.compensation) or before.compensation or after.kind != row.kind:
            continue
        finished = (live[row.id].ending if row.id in live else row.status) == "completed"
        is_whole = row.index is None and (before.repetition or (row.step, row.iteration) in wholes)
        if finished and not is_whole and row.id not in entered and (not committed or _end(move, row) > committed):
            added.append(Entry(row.id, after.id, after.compensation))
    return added


def _end(move: Move, row: Past) -> tuple[datetime, datetime, int]:
    """A sort key for when a step run ended. Within one instant, ids are in the order of entering."""
    return row.ended_at or move.machine.now, row.started_at, row.id.int


def _in_order(move: Move, kept: list[Entry], added: list[Entry]) -> list[Entry]:
    """Merges the added entries into the kept ones, by when their work ended."""
    waiting = sorted(added, key=lambda entry: _end(move, move.rows[entry.step_run]), reverse=True)
    merged = []
    for entry in kept:
        row = move.rows.get(entry.step_run)
        while row and waiting and _end(move, move.rows[waiting[-1].step_run]) < _end(move, row):
            merged.append(waiting.pop())
        merged.append(entry)
    return merged + waiting[::-1]
