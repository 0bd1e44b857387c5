"""`task`, and a call's or an agent's approval. Who may work a task is decided by the inbox, which knows the people."""

from datetime import datetime

from workflows.engine import effects, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import TaskCompleted, TaskRefused
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Failure, Stage, Wait
from workflows.language import fields, release
from workflows.language.data import JsonObject, as_text
from workflows.language.model import Escalation, Task, TaskFields


def start(m: Machine, execution: Execution, step: Task) -> None:
    task = open_task(m, execution, step)
    records.save(m, execution, "waiting", input={"title": task.title, "payload": task.payload})


def open_task(
    m: Machine, execution: Execution, task: TaskFields, approves: JsonObject | None = None
) -> effects.OpenTask:
    step, value = m.step(execution), Evaluator(m, execution)
    label = (step.name or step.id) + (f" ({approves['name']})" if approves and "agent" in approves else "")
    starter = m.snapshot.run.started_by
    distinct_from = m.with_former_ids(task.distinct_from)
    escalations = [_escalation(value, escalation) for escalation in task.escalations]
    opened = effects.OpenTask(
        step_run=execution.id,
        step=step.id,
        title=value.optional("title", task.title, as_text) or (f"Approve: {label}" if approves else label),
        task_type=value.optional("task_type", task.task_type, fields.to_name) or step.id,
        route=value.optional("route", task.route, as_text),
        priority=value.typed("priority", task.priority, fields.to_priority),
        payload=approves if task.payload is None and step.kind == "agent" else value.data("payload", task.payload),
        outcomes=release.outcomes(step),
        form=task.form,
        outcome_forms=task.outcome_forms,
        defaults=value.optional("defaults", task.defaults, fields.to_object) or {},
        workflow_roles=value.optional("roles", m.definition.roles, fields.to_names) or [],
        task_roles=value.optional("roles", task.roles, fields.to_names) or [],
        runtime_roles=value.optional("runtime_roles", task.runtime_roles, fields.to_names) or [],
        assignee=value.optional("assignee", task.assignee, fields.to_name),
        distinct_from=distinct_from,
        exclude=(value.optional("exclude", task.exclude, fields.to_names) or [])
        + ([starter] if task.exclude_starter and starter else [])
        + [name for earlier in distinct_from for name in m.snapshot.actors.get(earlier, ())],
        due=value.optional("due", task.due, value.deadline),
        approves=approves,
        id=m.new_id(),
    )
    if task is getattr(step, "approval", None) and _names_nobody(task, opened):
        raise outcomes.Fault("not_eligible", "The approval's roles and assignee came out empty, so nobody was asked.")
    waits.begin(m, execution, Wait("task", m.now, opened.id))
    m.emit(opened)
    m.note("task.created", execution, task=str(opened.id))
    for due, change in escalations:
        waits.set_alarm(m, execution, "escalation", due, change)
    return opened


def _names_nobody(approval: TaskFields, opened: effects.OpenTask) -> bool:
    """In a stored version that does not spell `exclude_starter` out, any member may approve."""
    named = opened.runtime_roles or opened.task_roles or opened.workflow_roles or opened.assignee
    return not named and "exclude_starter" in approval.model_fields_set


def _escalation(value: Evaluator, escalation: Escalation) -> tuple[datetime, JsonObject]:
    return value.typed("after", escalation.after, value.after), {
        "add_roles": value.optional("add_roles", escalation.add_roles, fields.to_names) or [],
        "assignee": value.optional("assignee", escalation.assignee, fields.to_name),
        "remind": escalation.remind,
    }


def on_completed(m: Machine, event: TaskCompleted) -> None:
    execution = waits.waiting_for(m, event.step_run, event.task)
    if execution is None:
        return
    m.accept(execution.step)
    if isinstance(m.step(execution), Task):
        outcomes.succeed(m, execution, event.result)
    elif event.result["outcome"] == "approve":
        waits.end(m, execution)
        execution.approved, execution.asked = execution.asked, None
        m.goto(execution, Stage.ATTEMPT)
    else:
        outcomes.fail(
            m, execution, Failure("rejected", f"{event.result['completed_by']} rejected the call.", event.result)
        )


def on_refused(m: Machine, event: TaskRefused) -> None:
    if execution := waits.waiting_for(m, event.step_run, event.task):
        m.accept(execution.step)
        waits.end(m, execution)
        execution.stage = Stage.WORK
        outcomes.open_incident(m, execution, event.error)
