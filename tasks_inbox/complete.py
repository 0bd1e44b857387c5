"""Completing a task. Its run advances in the same transaction."""

import json
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.db.models import UUIDField

from tasks_inbox import four_eyes, history
from tasks_inbox.eligibility import Anyone, Person, flagged, holds
from tasks_inbox.locking import require_active
from tasks_inbox.models import Task
from workflows import database, prepared
from workflows.engine import events
from workflows.errors import Forbidden, Invalid, invalid
from workflows.language import data as json_data
from workflows.language.data import JsonObject
from workflows.language.problems import Problem, did_you_mean
from workflows.language.schemas import Schema
from workflows.models import Access, Member, Run
from workflows.prepared import Given, Query
from workflows.runtime.store import Cause
from workflows.runtime.transition import locked

_DROP_DRAFT = "DELETE FROM tasks_inbox_draft WHERE task_id = %(task)s AND member_id = %(member)s"
_ANYONE, _ID = Anyone(), Given("id", UUIDField())
_tasks = Task.objects.of(_ANYONE.tenant)
_run_of = Query(lambda: _tasks.filter(id=_ID).only("run"))
_theirs_to_complete = Query(lambda: _tasks.filter(_ANYONE.may_complete, id=_ID))
_opened_at = Query(
    lambda: (
        flagged(_tasks.filter(run=_ID, created_at=_ANYONE.now), _ANYONE.tenant, _ANYONE.now)
        .annotate(involved=holds(_ANYONE.involved))
        .order_by("id")
    )
)


def complete(member: Member, task_id: UUID, outcome: str | None, data: JsonObject) -> Task:
    found = _run_of(tenant=member.tenant_id, id=task_id)
    with locked(
        member.tenant_id, (found[0] if found else Person(member).find(task_id)).run_id, Cause(member.username)
    ) as t:
        person = Person(member, t.now)
        if found := _theirs_to_complete(id=task_id, **Anyone.values(person)):
            task = found[0]
        else:
            task = person.find(task_id)
            if task.completed_by == person.name and _repeats(task, outcome, data):
                return task
            require_active(task)
            if not person.meets(person.may_complete, task):  # as a substitute
                raise Forbidden(person.why_not(task), "not_eligible")
        task.outcome, task.data = accept(task, outcome, data)
        task.completed_by = person.name
        task.on_behalf_of = None if task.assignee == person.name else task.assignee
        task.status, task.ended_at = "completed", t.now
        prepared.update(task, "status", "outcome", "data", "completed_by", "on_behalf_of", "ended_at")
        history.record(task, "completed", person.name, t.now, outcome=task.outcome, on_behalf_of=task.on_behalf_of)
        database.execute(_DROP_DRAFT, {"task": task.id, "member": member.id})
        if len(t.snapshot.executions) > 1:
            four_eyes.bar_from_related_tasks(task)
        result = {name: getattr(task, name) for name in ("outcome", "data", "completed_by", "on_behalf_of")}
        t.apply(events.TaskCompleted(task.step_run_id, task.id, result))
        reference = t.snapshot.reference
        task.run = Run(id=task.run_id, business_key=reference.key, business_parts=reference.parts)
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


def opened_by(task: Task, member: Member) -> list[tuple[Task, bool]]:
    """The tasks that its completion opened, each with whether the member may see it. One transition has one time."""
    assert task.ended_at
    person = Person(member, task.ended_at)
    opened: list[Any] = _opened_at(id=task.run_id, **Anyone.values(person))
    for each in opened:
        each.run = task.run
    return [
        (each, member.may(Access.VIEWER) or each.involved or person.meets(person.covering, each)) for each in opened
    ]


def _repeats(task: Task, outcome: str | None, data: JsonObject) -> bool:
    with suppress(Invalid):
        again = accept(task, outcome, data)
        return json.dumps(again, sort_keys=True) == json.dumps((task.outcome, task.data), sort_keys=True)
    return False
