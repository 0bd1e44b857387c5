"""The four-eyes rule: maintains `Task.excluded`. It changes only under the run's lock, so no completion races it."""

from collections.abc import Sequence

from django.db.models import Func, Q, TextField

from tasks_inbox.models import IS_ACTIVE, Task
from tasks_inbox.tasks.locking import each_locked
from workflows.access import cases, usernames
from workflows.engine.tasks import GUEST
from workflows.models import Member


def excluded_from(task: Task, named: list[str]) -> list[str]:
    """Who may not work a new task: those whom its step names, and those who did the steps in `distinct_from`."""
    return list(dict.fromkeys(usernames.meant(named, task.tenant_id) + _barred_from(task) + _link_holders(task, named)))


def _link_holders(task: Task, named: list[str]) -> list[str]:
    """Those who held the link by which a named guest answered, in any run of the case."""
    if not (guests := [name for name in named if name.startswith(GUEST)]):
        return []
    runs = cases.family(task.tenant_id, task.run_id)
    answered = Task.objects.of(task.tenant_id).filter(run__in=runs, completed_by__in=guests)
    return sorted({name for holders in answered.values_list("links__holders", flat=True) for name in holders})


def bar_newcomer(member: Member) -> None:
    """Excludes a new member from the tasks that had already excluded their name in different letter case."""
    tenant, name = member.tenant_id, member.username
    tasks = Task.objects.of(tenant).filter(IS_ACTIVE).exclude(excluded=[]).exclude(excluded__contains=[name])
    named = tasks.values_list(Func("excluded", function="unnest", output_field=TextField()), flat=True)
    alike = [each for each in named.distinct() if each.casefold() == name.casefold()]
    tasks = tasks.filter(excluded__overlap=[each for each in alike if name in usernames.meant([each], tenant)])
    for task in each_locked(tenant, tasks.only("excluded")):
        task.excluded.append(name)
        task.save(update_fields=["excluded"])


def _barred_from(task: Task) -> list[str]:
    """Those who completed, were acted for in, or held a guest's link to the steps that a task must be distinct from."""
    if not task.distinct_from:
        return []
    earlier = Task.objects.of(task.tenant_id).filter(run=task.run_id, step__in=task.distinct_from).exclude(id=task.id)
    people = earlier.exclude(status="withdrawn").values_list("completed_by", "on_behalf_of", "links__holders")
    return sorted({name for *pair, holders in people.distinct() for name in (*pair, *(holders or ())) if name})


def barred_among(task: Task, names: Sequence[str]) -> list[str]:
    """Those of these members who may not give a guest's answer, also for having done a task that must differ."""
    if not names:
        return []
    others = Task.objects.of(task.tenant_id).filter(run=task.run_id, distinct_from__contains=[task.step])
    worked = others.filter(Q(completed_by__in=names) | Q(on_behalf_of__in=names))
    barred = {*task.excluded, *(name for pair in worked.values_list("completed_by", "on_behalf_of") for name in pair)}
    return [name for name in names if name in barred]


def bar_from_related_tasks(done: Task, people: Sequence[str]) -> None:
    """Excludes those who completed a task, or hold its link, from the tasks that must be done by someone else.

    An excluded assignee keeps the task until it is released, because a vote meant for them must not go to just anyone.
    """
    related = Task.objects.of(done.tenant_id).filter(IS_ACTIVE, run=done.run_id, distinct_from__contains=[done.step])
    tasks = list(related.exclude(id=done.id).only("excluded")) if people else []
    for task in tasks:
        task.excluded = list(dict.fromkeys([*task.excluded, *people]))
    Task.objects.of(done.tenant_id).bulk_update(tasks, ["excluded"])
