"""The scheduler that sends the periodic jobs when they are due.

django-celery-beat's own scheduler keeps the timetable in memory, by the node's clock, and writes back later what it has
sent. This one reads its tables afresh, and commits each message together with the entry's time and the leader's lease.
"""

import logging
import uuid
from datetime import datetime

from celery import Celery
from django.db import transaction
from django.db.models import F
from django_celery_beat.models import PeriodicTask
from django_celery_beat.schedulers import ModelEntry

from workflows.jobs import leadership
from workflows.models import Publication
from workflows.models.base import Now
from workflows.publishing import locks, reconcile
from workflows.runtime.store import node

logger = logging.getLogger(__name__)


class Beat:
    def __init__(self, app: Celery) -> None:
        self.app, self.name = app, f"{node()}:{uuid.uuid4().hex[:8]}"
        self._must_reconcile = False

    def run_once(self) -> list[str]:
        """Sends the entries that are due, and returns their names."""
        with transaction.atomic():
            locks.give_up_if_stuck_for(leadership.LEASE)
            if not (leadership.renew(self.name) or self._take_over()):
                return []
            entries = PeriodicTask.objects.enabled().select_related("interval", "crontab").annotate(now=Now())
            sent = [task.name for task in entries if self._send_if_due(task, task.now)]
        if self._must_reconcile:
            reconcile.run(Publication.Reason.TAKEOVER)
            self._must_reconcile = False
        return sent

    def _take_over(self) -> bool:
        before = leadership.take(self.name)
        if before:
            logger.warning("The lease of the beat %s has run out. This one sends the jobs now.", before)
            self._must_reconcile = True
        return before is not None

    def _send_if_due(self, task: PeriodicTask, now: datetime) -> bool:
        try:
            entry = ModelEntry(task, self.app)
            entry.schedule.nowfun = lambda: now.astimezone(entry.schedule.tz)
            due = entry.is_due().is_due
        except Exception:
            logger.exception("The schedule of `%s` cannot be read, so it does not run.", task.name)
            return False
        if due:
            self.app.send_task(task.task, entry.args, entry.kwargs, retry=False)
            PeriodicTask.objects.filter(pk=task.pk).update(last_run_at=now, total_run_count=F("total_run_count") + 1)
        return bool(due)
