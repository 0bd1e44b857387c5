"""A task's page. It is one form, and every button first keeps what is typed, so no action loses any of it."""

from collections.abc import Callable
from uuid import UUID

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_http_methods, require_safe

from tasks_inbox.pages.base import Visit, page
from tasks_inbox.pages.desk import GO_ON, Desk
from tasks_inbox.tasks import assignment, notes
from tasks_inbox.tasks.complete import complete
from tasks_inbox.tasks.locking import require_active
from workflows.errors import Invalid, Refused, invalid
from workflows.forms.controls import element_id
from workflows.forms.fields import outcome_label


@require_http_methods(["GET", "HEAD", "POST"])
@page
def task_page(visit: Visit, task_id: UUID) -> HttpResponse:
    desk, post = Desk(visit, task_id), visit.request.POST
    if visit.request.method != "POST":
        return desk.show()
    if "with_form" in post:
        desk.form.take(post)
    desk.comment = post.get("comment", desk.comment).replace("\r\n", "\n")
    desk.keep()
    try:
        _attach_files(desk)
        return _complete(desk) if "outcome" in post else _ACTIONS.get(_pressed(desk), _save)(desk)
    except Invalid as error:
        return desk.show(400, refusal=" ".join(problem.message for problem in error.problems))
    except Refused as error:
        desk = Desk(visit, task_id)  # as the task now stands
        desk.keep()
        if (desk.task.completed_by, desk.task.outcome) == (desk.person.name, post.get("outcome")):  # a double click
            return redirect(visit.request.get_full_path())
        closed = _("This task was closed while you had it open, so your change was not made.")
        return desk.show(409, refusal=error.message if desk.task.active else closed)


@require_safe
@page
def download(visit: Visit, task_id: UUID, attachment_id: UUID) -> HttpResponse:
    return notes.download(visit.person.find(task_id), attachment_id)


def _pressed(desk: Desk) -> str:
    post = desk.visit.request.POST
    return next((name for name in ("add_row", "remove_row", "detach") if name in post), post.get("do", ""))


def _attach_files(desk: Desk) -> None:
    """Attaches the chosen files whichever button was pressed, since a browser forgets them on a new page."""
    for file in desk.visit.request.FILES.getlist("file"):
        if (file.size or 0) > (limit := notes.size_limit().value):
            words = {"name": file.name, "limit": filesizeformat(limit)}
            raise invalid("file", _("%(name)s is larger than %(limit)s, so it was not attached.") % words)
        notes.attach(desk.person.member, desk.task.id, file.name or "", file.read())


def _complete(desk: Desk) -> HttpResponse:
    request, person, task = desk.visit.request, desk.person, desk.task
    request.session[GO_ON] = "go_on" in request.POST
    require_active(task)
    outcome = request.POST["outcome"]
    if (data := desk.form.data_for(outcome)) is None:
        return desk.show(400)
    with transaction.atomic():  # the loser of a race leaves no comment on a decision that was not made
        if desk.comment.strip():
            _post_comment(desk)
        complete(person.member, task.id, outcome, data)
    words = {"title": task.title, "outcome": outcome_label(outcome)}
    messages.success(request, _("Completed with “%(outcome)s”: %(title)s") % words)
    following = desk.selection.tasks().filter(person.may_complete).first() if request.session[GO_ON] else None
    return redirect((following.get_absolute_url() if following else reverse("inbox:list")) + desk.selection.query())


def _post_comment(desk: Desk) -> None:
    notes.comment(desk.person.member, desk.task.id, desk.comment)
    desk.comment = ""
    desk.keep()


def _back(desk: Desk, place: str = "") -> HttpResponse:
    return redirect(desk.task.get_absolute_url() + desk.selection.query() + (f"#{place}" if place else ""))


def _save(desk: Desk) -> HttpResponse:
    messages.success(desk.visit.request, _("Your draft is saved. Only you can see it."))
    return _back(desk)


def _claim(desk: Desk) -> HttpResponse:
    assignment.claim(desk.person.member, desk.task.id)
    return _back(desk)


def _release(desk: Desk) -> HttpResponse:
    assignment.release(desk.person.member, desk.task.id)
    return _leave(desk, _("Returned to the pool: %(title)s") % {"title": desk.task.title})


def _hand_over(desk: Desk) -> HttpResponse:
    name = desk.visit.request.POST.get("colleague", "")
    if not name or not name.isprintable():
        raise invalid("colleague", _("Choose whom to hand the task to."))
    assignment.to_user(desk.person.member, desk.task.id, name)
    return _leave(desk, _("Handed to %(name)s: %(title)s") % {"name": name, "title": desk.task.title})


def _leave(desk: Desk, message: str) -> HttpResponse:
    messages.success(desk.visit.request, message)
    return redirect(reverse("inbox:list") + desk.selection.query())


def _comment(desk: Desk) -> HttpResponse:
    _post_comment(desk)
    return _back(desk, "comment")


def _attached(desk: Desk) -> HttpResponse:
    if not desk.visit.request.FILES:
        raise invalid("file", _("Choose a file first."))
    return _back(desk, "files")


def _detach(desk: Desk) -> HttpResponse:
    for attachment in notes.attachments(desk.task):
        if str(attachment.id) == desk.visit.request.POST["detach"]:
            notes.detach(desk.person.member, desk.task.id, attachment.id)
    return _back(desk, "files")


def _row_added(desk: Desk) -> HttpResponse:
    post = desk.visit.request.POST
    name = post["add_row"]
    return _back(desk, element_id(f"{name}.{len(post.getlist(name + ':row'))}"))


_ACTIONS: dict[str, Callable[[Desk], HttpResponse]] = {
    "autosave": lambda desk: HttpResponse(status=204),
    "claim": _claim,
    "release": _release,
    "hand_over": _hand_over,
    "comment": _comment,
    "attach": _attached,
    "detach": _detach,
    "add_row": _row_added,
    "remove_row": lambda desk: _back(desk, element_id(desk.visit.request.POST["remove_row"].rpartition(".")[0])),
}
