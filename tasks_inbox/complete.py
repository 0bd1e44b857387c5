"""Completing a task. Its run advances in the same transaction."""

import json
from contextlib import suppress
from uuid import UUID

from django.db.models import QuerySet

from tasks_inbox import four_eyes, history
from tasks_inbox.eligibility import Person
from tasks_inbox.locking import require_active
from tasks_inbox.models import Task
from workflows.engine import events
from workflows.errors import Forbidden, Invalid, invalid
from workflows.language import data as json_data
from workflows.language.data import JsonObject
from workflows.language.problems import Problem, did_you_mean
from workflows.language.schemas import Schema
from workflows.models import Member
from workflows.runtime.store import Cause
from workflows.runtime.transition import locked


def complete(member: Member, task_id: UUID, outcome: str | None, data: JsonObject) -> Task:
    with locked(member.tenant_id, Person(member).find(task_id).run_id, Cause(member.username)) as t:
        person = Person(member, t.now)
        task = person.find(task_id)
        if task.completed_by == person.name and _repeats(task, outcome, data):
            return task
        require_active(task)
        if not person.meets(person.may_complete, task):
            raise Forbidden(person.why_not(task), "not_eligible")
        task.outcome, task.data = accept(task, outcome, data)
        task.completed_by = person.name
        task.on_behalf_of = None if task.assignee == person.name else task.assignee
        task.status, task.ended_at = "completed", t.now
        task.save(update_fields=["status", "outcome", "data", "completed_by", "on_behalf_of", "ended_at"])
        history.record(task, "completed", person.name, t.now, outcome=task.outcome, on_behalf_of=task.on_behalf_of)
        task.drafts.filter(member=member).delete()
        four_eyes.bar_from_related_tasks(task)
        result = {name: getattr(task, name) for name in ("outcome", "data", "completed_by", "on_behalf_of")}
        t.apply(events.TaskCompleted(task.step_run_id, task.id, result))
    return task


def accept(task: Task, outcome: str | None, data: JsonObject) -> tuple[str, JsonObject]:
    """The outcome and the data as they would be stored. The problems with both forms are reported at once."""
    if outcome is None and len(task.outcomes) == 1:
        outcome = task.outcomes[0]
    if outcome is None or outcome not in task.outcomes:
        hint = did_you_mean(outcome or "", task.outcomes)
        raise invalid("outcome", f"It must be one of: {', '.join(task.outcomes)}.{hint}", "unknown_outcome")
    json_data.check(data, ("data",))
    problems: list[Problem] = []
    for form in filter(None, (task.form, task.outcome_forms.get(outcome))):
        try:
            data = Schema(form).accept(data, ("data",))
        except Invalid as error:
            problems += error.problems
    if problems:
        raise Invalid(*dict.fromkeys(problems))
    return outcome, data


def opened_by(task: Task) -> QuerySet[Task]:
    """The tasks that its completion opened: one transition has one time."""
    assert task.ended_at
    return Task.objects.of(task.tenant_id).filter(run=task.run_id, created_at=task.ended_at).order_by("id")


def _repeats(task: Task, outcome: str | None, data: JsonObject) -> bool:
    with suppress(Invalid):
        again = accept(task, outcome, data)
        return json.dumps(again, sort_keys=True) == json.dumps((task.outcome, task.data), sort_keys=True)
    return False
