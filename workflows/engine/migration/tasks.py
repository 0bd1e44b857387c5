"""Updates an open task to the new version. It keeps its id and its assignee."""

from datetime import datetime

from msgspec.structs import replace

from workflows.engine.machine import Machine
from workflows.engine.migration_plan import Move, ReviseTask
from workflows.engine.snapshot import Execution
from workflows.engine.tasks import open_task
from workflows.language.data import JsonObject
from workflows.language.model import Step, TaskFields

_FOUR_EYES = {"distinct_from", "exclude", "exclude_starter"}
_ELIGIBILITY = {"task_roles", "runtime_roles", "workflow_roles", "exclude"}


def revise(
    move: Move, then: Machine, execution: Execution, before: Step
) -> list[tuple[datetime, JsonObject | None]] | None:
    """Updates the task, evaluating as of `then`, when it opened. Returns the coming escalations, if changed."""
    after = move.machine.step(execution)
    old, new = before.task_fields, after.task_fields
    assert old
    assert execution.wait
    assert execution.wait.token
    new, task = new or old, execution.wait.token
    changed = _changed(old, new, before, after)
    twin = replace(execution, alarms=())
    only_changed = TaskFields.model_construct(**{name: getattr(new, name) for name in changed})
    other_guest = before.task_guest != after.task_guest
    approves = None if after.edge_outcomes else {"step": after.id}
    opened = open_task(then, twin, only_changed, approves, after.task_guest if other_guest else None)
    names = {"task_roles" if name == "roles" else name for name in changed - {"escalations", "exclude_starter"}}
    names |= {"outcomes"} if before.task_outcomes != after.task_outcomes else set()
    names |= {"workflow_roles"} if move.old.definition.roles != move.new.definition.roles else set()
    names |= {"step"} if before.id != after.id else set()
    names |= {"guest"} if other_guest else set()
    move.machine.emit(ReviseTask(task, {name: getattr(opened, name) for name in sorted(names)}))
    note = f"It takes the new {', '.join(f'`{name}`' for name in sorted(names))}." if names else None
    if names & _ELIGIBILITY:
        note = f"{note} An assignee who is no longer eligible must release it."
    move.report("task", "kept", execution, task, note=note)
    if old.due is not None:
        move.report("timer", "dropped" if "due" in changed else "kept", execution, purpose="due")
    if "due" in changed and opened.due:
        move.report_new_timer(execution, "due", opened.due)
    if "escalations" not in changed:
        return None
    pending = [(alarm.due, alarm.escalation) for alarm in execution.alarms]
    return [
        (alarm.due, alarm.escalation)
        for written, alarm in zip(new.escalations, twin.alarms, strict=True)
        if written not in old.escalations or alarm.due > move.machine.now or (alarm.due, alarm.escalation) in pending
    ]


def _changed(old: TaskFields, new: TaskFields, before: Step, after: Step) -> set[str]:
    changed = {name for name in TaskFields.model_fields if getattr(old, name) != getattr(new, name)} - {"assignee"}
    if new.title is None and not after.agent_id and (before.name or before.id) != (after.name or after.id):
        changed.add("title")
    if new.payload is None and not after.edge_outcomes:  # an approval then shows its call, which is not at hand
        changed.discard("payload")
    if new.task_type is None and before.id != after.id:
        changed.add("task_type")
    return changed | _FOUR_EYES if changed & _FOUR_EYES else changed
