"""The four-eyes rule: maintains `Task.excluded`. It changes only under the run's lock, so no completion races it."""

from django.db.models import Func, TextField

from tasks_inbox.models import IS_ACTIVE, Task
from tasks_inbox.tasks.locking import each_locked
from workflows.access import usernames
from workflows.models import Member


def excluded_from(task: Task, named: list[str]) -> list[str]:
    """Who may not work a new task: those whom its step names, and those who did the steps in `distinct_from`."""
    return list(dict.fromkeys(usernames.meant(named, task.tenant_id) + _barred_from(task)))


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
    """Those who completed, or were acted for in, the steps that a new task must be distinct from."""
    if not task.distinct_from:
        return []
    done = Task.objects.of(task.tenant_id).filter(run=task.run_id, step__in=task.distinct_from, status="completed")
    return sorted(
        {name for pair in done.values_list("completed_by", "on_behalf_of").distinct() for name in pair if name}
    )


def bar_from_related_tasks(done: Task) -> None:
    """Excludes those who completed a task from the tasks that must be done by someone else.

    An excluded assignee keeps the task until it is released, because a vote meant for them must not go to just anyone.
    """
    people = [name for name in (done.completed_by, done.on_behalf_of) if name]
    related = Task.objects.of(done.tenant_id).filter(IS_ACTIVE, run=done.run_id, distinct_from__contains=[done.step])
    tasks = list(related.only("excluded"))
    for task in tasks:
        task.excluded = list(dict.fromkeys(task.excluded + people))
    Task.objects.of(done.tenant_id).bulk_update(tasks, ["excluded"])
