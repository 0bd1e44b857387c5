"""When the jobs run. It is kept in django-celery-beat's tables, and holds for all tenants."""

from celery.schedules import ParseException, crontab
from django.db import transaction
from django_celery_beat.models import CrontabSchedule, IntervalSchedule, PeriodicTask

from workflows.access import audit
from workflows.db import database
from workflows.errors import invalid
from workflows.jobs.catalog import JOBS, Job

MOST_MINUTES = 366 * 24 * 60
CRON_FIELDS = ("minute", "hour", "day_of_month", "month_of_year", "day_of_week")


@transaction.atomic
def install() -> None:
    """Adds the missing schedules, and leaves an operator's changes alone."""
    database.lock_name("timetable")
    known = set(PeriodicTask.objects.values_list("task", flat=True))
    for job in JOBS.values():
        if job.task not in known:
            PeriodicTask.objects.create(
                name=job.name,
                task=job.task,
                description=job.description,
                interval=_every(job.minutes),
                last_run_at=database.now(),
            )


def entry(job: Job) -> PeriodicTask:
    found = PeriodicTask.objects.select_related("interval", "crontab").filter(task=job.task).order_by("pk")
    if not found.exists():
        install()
    return found[0]


@transaction.atomic
def change(
    job: Job, tenant: str, actor: str, enabled: bool | None = None, minutes: int | None = None, cron: str | None = None
) -> None:
    if minutes and cron:
        raise invalid("cron", "A job runs either every so many `minutes`, or by `cron`.")
    task = PeriodicTask.objects.select_for_update().get(pk=entry(job).pk)
    if minutes or cron:
        task.interval, task.crontab = _every(minutes) if minutes else None, _at(cron) if cron else None
    task.enabled = task.enabled if enabled is None else enabled
    task.save()
    audit.record(tenant, actor, "job.changed", f"job {job.id}", enabled=task.enabled, schedule=describe(task))


def describe(task: PeriodicTask) -> str:
    if task.crontab:
        return f"{' '.join(getattr(task.crontab, name) for name in CRON_FIELDS)} ({task.crontab.timezone})"
    return str(task.scheduler)


def _every(minutes: int) -> IntervalSchedule:
    every, period = (minutes, "minutes") if minutes % 60 else (minutes // 60, "hours")
    known = IntervalSchedule.objects.filter(every=every, period=period).first()
    return known or IntervalSchedule.objects.create(every=every, period=period)


def _at(line: str) -> CrontabSchedule:
    try:
        fields = dict(zip(CRON_FIELDS, line.split(), strict=True))
        crontab(**fields).remaining_estimate(database.now())
    except (ValueError, ParseException, RuntimeError):
        raise invalid("cron", "Expected five fields that some time fits, like `30 3 * * *`.") from None
    known = CrontabSchedule.objects.filter(**fields, timezone="UTC").first()
    return known or CrontabSchedule.objects.create(**fields, timezone="UTC")
