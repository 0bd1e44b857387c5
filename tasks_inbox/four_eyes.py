"""Keeps `Task.excluded` whole. Both functions run under the run's lock, so no completion slips between them."""

from tasks_inbox.models import IS_ACTIVE, Task


def barred_from(task: Task) -> list[str]:
    """Those who completed, or were acted for in, the steps that a new task must be distinct from."""
    if not task.distinct_from:
        return []
    done = Task.objects.of(task.tenant_id).filter(run=task.run_id, step__in=task.distinct_from, status="completed")
    return sorted(
        {name for pair in done.values_list("completed_by", "on_behalf_of").distinct() for name in pair if name}
    )


def bar_from_related_tasks(done: Task) -> None:
    """An assignee who is barred keeps the task until it is released: a vote meant for them must not go to anyone."""
    people = [name for name in (done.completed_by, done.on_behalf_of) if name]
    related = Task.objects.of(done.tenant_id).filter(IS_ACTIVE, run=done.run_id, distinct_from__contains=[done.step])
    tasks = list(related.only("excluded"))
    for task in tasks:
        task.excluded = list(dict.fromkeys(task.excluded + people))
    Task.objects.of(done.tenant_id).bulk_update(tasks, ["excluded"])
