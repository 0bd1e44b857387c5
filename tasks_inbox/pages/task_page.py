"""A task's page. It is one form, and every button first saves a draft, so no action loses what is typed."""

from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from tasks_inbox.models import Draft, Task
from tasks_inbox.pages.base import Visit, page
from tasks_inbox.pages.layout import Layout, spelled_out
from tasks_inbox.pages.selection import Selection
from tasks_inbox.tasks import assignment, notes
from tasks_inbox.tasks.complete import complete
from tasks_inbox.tasks.eligibility import candidates
from tasks_inbox.tasks.locking import require_active
from tasks_inbox.tasks.task_form import TaskForm
from workflows.errors import Invalid, Refused, invalid
from workflows.forms.controls import element_id
from workflows.forms.fields import outcome_label
from workflows.language.data import json_text
from workflows.models import Run, Workflow

_OPEN_NEXT = "inbox_go_on"  # in the session: whether completing a task opens the next
_MOST_DECISIONS, _MOST_COLLEAGUES = 50, 1_000
_MOST_EARLIER_RUNS = 10


@require_http_methods(["GET", "HEAD", "POST"])
@page
def task_page(visit: Visit, task_id: UUID) -> HttpResponse:
    view, post = TaskPage(visit, task_id), visit.request.POST
    if visit.request.method != "POST":
        return view.show()
    if "with_form" in post:
        view.form.take(post)
    view.comment = post.get("comment", view.comment).replace("\r\n", "\n")
    view.save_draft()
    try:
        return view.submit()
    except Invalid as error:
        return view.show(400, " ".join(problem.message for problem in error.problems))
    except Refused as error:
        view = TaskPage(visit, task_id)  # as the task now stands
        view.save_draft()
        if (view.task.completed_by, view.task.outcome) == (view.person.name, post.get("outcome")):  # a double click
            return redirect(visit.request.get_full_path())
        closed = _("This task was closed while you had it open, so your change was not made.")
        return view.show(409, error.message if view.task.active else closed)


@require_safe
@page
def download(visit: Visit, task_id: UUID, attachment_id: UUID) -> HttpResponse:
    return notes.download(visit.person.find(task_id), attachment_id)


class TaskPage:
    """One person's view of one task: their draft, what the page shows, and what its buttons do."""

    def __init__(self, visit: Visit, task_id: UUID) -> None:
        self.visit, self.request, self.person = visit, visit.request, visit.person
        self.task = visit.person.find(task_id)
        self.selection = Selection(visit.person, visit.request.GET)
        self.form = TaskForm(self.task, visit.numbers)
        self._drafts = Draft.objects.of(self.person.tenant).filter(task=self.task, member=self.person.member)
        self.draft, self.comment = self._drafts.first(), ""
        if self.draft:
            self.form.take_draft(self.draft.typed)
            self.comment = self.draft.typed["comment"]

    def save_draft(self) -> None:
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

    def show(self, status: int = 200, refusal: str = "") -> HttpResponse:
        person, task, numbers = self.person, self.task, self.visit.numbers
        may_complete = person.meets(person.may_complete, task)
        may_move = task.active and assignment.may_move(person, task)
        colleagues = candidates(task).order_by("user__username").values_list("user__username", flat=True)
        payload_is_input = task.approves and task.payload in (task.approves, task.approves["input"])
        has_payload = not payload_is_input and task.payload not in (None, "", {}, [])
        workflow = Workflow.objects.of(person.tenant).filter(slug=task.workflow)
        exact = Layout(exact_text=spelled_out)
        return self.visit.render(
            "task",
            status,
            page=self,
            task=task,
            workflow=workflow.values_list("name", flat=True).first(),
            payload=Layout(numbers).html(task.payload) if has_payload else None,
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
            go_on=self.request.session.get(_OPEN_NEXT, False),
            refusal=refusal,
        )

    def _decisions(self) -> list[tuple[Task, bool, str]]:
        """The case's earlier completed tasks. Each comes with whether this person may see it, and if so its data."""
        done = Task.objects.of(self.person.tenant).filter(run__in=self._lineage(), status="completed")
        done = done.filter(ended_at__lte=self.task.ended_at or self.person.now).exclude(id=self.task.id)
        latest = list(done.defer("payload", "approves").order_by("-ended_at")[:_MOST_DECISIONS])
        seen = set(self.person.visible().filter(id__in=[task.id for task in latest]).values_list("id", flat=True))
        return [(task, task.id in seen, self._entered(task) if task.id in seen else "") for task in reversed(latest)]

    def _lineage(self) -> list[UUID]:
        """The task's run, and the nearest of the runs that led to it as a parent or by handing over."""
        runs, found = Run.objects.of(self.person.tenant), [self.task.run_id]
        while len(found) <= _MOST_EARLIER_RUNS:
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

    def submit(self) -> HttpResponse:
        """Does what the pressed button asks for."""
        post = self.request.POST
        self._attach_files()
        if "outcome" in post:
            return self._complete(post["outcome"])
        if name := post.get("add_row"):
            return self._reload(element_id(f"{name}.{len(post.getlist(name + ':row'))}"))
        if name := post.get("remove_row"):
            return self._reload(element_id(name.rpartition(".")[0]))
        if "detach" in post:
            for attachment in notes.attachments(self.task):
                if str(attachment.id) == post["detach"]:
                    notes.detach(self.person.member, self.task.id, attachment.id)
            return self._reload("files")
        return self._do(post.get("do"))

    def _do(self, action: str | None) -> HttpResponse:
        member, task = self.person.member, self.task
        match action:
            case "autosave":
                return HttpResponse(status=204)
            case "claim":
                assignment.claim(member, task.id)
                return self._reload()
            case "release":
                assignment.release(member, task.id)
                return self._leave(_("Returned to the pool: %(title)s") % {"title": task.title})
            case "hand_over":
                name = self.request.POST.get("colleague", "")
                if not name or not name.isprintable():
                    raise invalid("colleague", _("Choose whom to hand the task to."))
                assignment.to_user(member, task.id, name)
                return self._leave(_("Handed to %(name)s: %(title)s") % {"name": name, "title": task.title})
            case "comment":
                self._post_comment()
                return self._reload("comment")
            case "attach":
                if not self.request.FILES:
                    raise invalid("file", _("Choose a file first."))
                return self._reload("files")
            case _:
                messages.success(self.request, _("Your draft is saved. Only you can see it."))
                return self._reload()

    def _attach_files(self) -> None:
        """Attaches the chosen files whichever button was pressed, since a browser forgets them on a new page."""
        for file in self.request.FILES.getlist("file"):
            if (file.size or 0) > (limit := notes.size_limit().value):
                words = {"name": file.name, "limit": filesizeformat(limit)}
                raise invalid("file", _("%(name)s is larger than %(limit)s, so it was not attached.") % words)
            notes.attach(self.person.member, self.task.id, file.name or "", file.read())

    def _complete(self, outcome: str) -> HttpResponse:
        open_next = self.request.session[_OPEN_NEXT] = "go_on" in self.request.POST
        require_active(self.task)
        if (data := self.form.data_for(outcome)) is None:
            return self.show(400)
        with transaction.atomic():  # the loser of a race leaves no comment on a decision that was not made
            if self.comment.strip():
                self._post_comment()
            complete(self.person.member, self.task.id, outcome, data)
        words = {"title": self.task.title, "outcome": outcome_label(outcome)}
        following = self.selection.tasks().filter(self.person.may_complete).first() if open_next else None
        return self._leave(_("Completed with “%(outcome)s”: %(title)s") % words, following)

    def _post_comment(self) -> None:
        notes.comment(self.person.member, self.task.id, self.comment)
        self.comment = ""
        self.save_draft()

    def _reload(self, anchor: str = "") -> HttpResponse:
        return redirect(self.task.get_absolute_url() + self.selection.query() + (f"#{anchor}" if anchor else ""))

    def _leave(self, message: str, following: Task | None = None) -> HttpResponse:
        """Redirects to the following task, or else to the list."""
        messages.success(self.request, message)
        return redirect((following.get_absolute_url() if following else reverse("inbox:list")) + self.selection.query())
