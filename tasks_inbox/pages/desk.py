"""One person at one task: their draft, and the page that shows it all."""

from typing import Any
from uuid import UUID

from django.http import HttpResponse

from tasks_inbox.models import Draft, Task
from tasks_inbox.pages.base import Visit
from tasks_inbox.pages.layout import Layout, spelled_out
from tasks_inbox.pages.selection import Selection
from tasks_inbox.tasks import notes
from tasks_inbox.tasks.eligibility import candidates
from tasks_inbox.tasks.task_form import TaskForm
from workflows.language.data import json_text
from workflows.models import Run, Workflow

GO_ON = "inbox_go_on"  # in the session: whether completing a task opens the next
_MOST_DECISIONS, _MOST_COLLEAGUES = 50, 1_000
_MOST_EARLIER_RUNS = 10


class Desk:
    def __init__(self, visit: Visit, task_id: UUID) -> None:
        self.visit, self.person = visit, visit.person
        self.task = visit.person.find(task_id)
        self.selection = Selection(visit.person, visit.request.GET)
        self.form = TaskForm(self.task, visit.numbers)
        self._drafts = Draft.objects.of(self.person.tenant).filter(task=self.task, member=self.person.member)
        self.draft, self.comment = self._drafts.first(), ""
        if self.draft:
            self.form.take_draft(self.draft.typed)
            self.comment = self.draft.typed["comment"]

    def keep(self) -> None:
        """Stores what is typed. It is kept on a task that someone else has closed, so that it can be copied."""
        if self.task.completed_by == self.person.name or (self.form.typed == self.form.untouched and not self.comment):
            self._drafts.delete()
            self.draft = None
            return
        typed = {**self.form.as_draft(), "comment": self.comment}
        self.draft, _ = Draft.objects.update_or_create(
            {"typed": typed, "saved_at": self.person.now},
            tenant_id=self.person.tenant,
            task=self.task,
            member=self.person.member,
        )

    def show(self, status: int = 200, **more: Any) -> HttpResponse:
        person, task, numbers = self.person, self.task, self.visit.numbers
        may_complete = person.meets(person.may_complete, task)
        may_move = task.active and (person.is_operator or task.assignee == person.name)
        colleagues = candidates(task).order_by("user__username").values_list("user__username", flat=True)
        payload_is_input = task.approves and task.payload in (task.approves, task.approves["input"])
        exact = Layout(exact_text=spelled_out)
        return self.visit.render(
            "task",
            status,
            desk=self,
            task=task,
            workflow=Workflow.objects.of(person.tenant)
            .filter(slug=task.workflow)
            .values_list("name", flat=True)
            .first(),
            payload=None
            if payload_is_input or task.payload in (None, "", {}, [])
            else Layout(numbers).html(task.payload),
            exact_input=task.approves and exact.html(task.approves["input"]),
            arguments=task.approves and task.approves.get("arguments") and exact.html(task.approves["arguments"]),
            exact_json=task.approves and spelled_out(json_text(task.approves["input"], indent=2)),
            data=self._entered(task),
            unsent=not may_complete and self.form.typed != self.form.untouched and Layout().html(self.form.readable()),
            decisions=self._decisions(),
            events=task.events.order_by("id"),
            attachments=notes.attachments(task),
            size_limit=notes.size_limit().value,
            page_limit=notes.page_limit().value,
            may_complete=may_complete,
            why_not=task.active and not may_complete and person.why_not(task),
            may_claim=task.active and task.assignee is None and may_complete,
            may_release=may_move and task.assignee,
            colleagues=may_move and [name for name in colleagues[:_MOST_COLLEAGUES] if name != task.assignee],
            may_add=notes.may_add(person, task),
            go_on=self.visit.request.session.get(GO_ON, False),
            **more,
        )

    def _decisions(self) -> list[tuple[Task, bool, str]]:
        """Who decided what is part of the case. What they entered is only for those who may see that task."""
        done = Task.objects.of(self.person.tenant).filter(run__in=self._lineage(), status="completed")
        done = done.filter(ended_at__lte=self.task.ended_at or self.person.now).exclude(id=self.task.id)
        latest = list(done.defer("payload", "approves").order_by("-ended_at")[:_MOST_DECISIONS])
        seen = set(self.person.visible().filter(id__in=[task.id for task in latest]).values_list("id", flat=True))
        return [(task, task.id in seen, self._entered(task) if task.id in seen else "") for task in reversed(latest)]

    def _lineage(self) -> list[UUID]:
        """The task's run, and the nearest of the runs that led to it as a parent or by handing over."""
        runs, found = Run.objects.of(self.person.tenant), [self.task.run_id]
        for _ in range(_MOST_EARLIER_RUNS):
            earlier = runs.filter(continued_by=found[-1]).values_list("id", flat=True).first()
            if not (earlier := earlier or runs.values_list("parent", flat=True).get(id=found[-1])):
                break
            found.append(earlier)
        return found

    def _entered(self, task: Task) -> str:
        numbers = self.visit.numbers
        if not task.data:
            return ""
        form = TaskForm(task, numbers)
        return Layout(numbers, form.labels()).html(form.titled(task.data))
