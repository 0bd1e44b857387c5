"""What has happened to a task, in sentences, with times in the reader's zone."""

from datetime import datetime, time, timedelta

from django.utils import formats, timezone
from django.utils.translation import gettext as _

from tasks_inbox.models import Absence, Task, TaskEvent
from workflows.engine.tasks import GUEST
from workflows.errors import Refused
from workflows.forms.fields import outcome_label
from workflows.language.durations import parse_timestamp


def moment(at: datetime) -> str:
    try:
        at = timezone.localtime(at)
    except OverflowError:  # a due date like 9999-12-31 stands for "never"
        return at.isoformat()
    return formats.date_format(at, _("j M Y, H:i"))


def day(at: datetime) -> str:
    """Without the time, if that is midnight."""
    return _whole_day(at, timedelta()) or moment(at)


def start_of(absence: Absence) -> str:
    return day(absence.start)


def end_of(absence: Absence) -> str:
    """The last day, if it ends at midnight."""
    return _whole_day(absence.end, timedelta(days=1)) or moment(absence.end)


def _whole_day(at: datetime, earlier: timedelta) -> str | None:
    try:
        local = timezone.localtime(at)
        return formats.date_format(local.date() - earlier, _("j M Y")) if local.time() == time() else None
    except OverflowError:
        return None


def acting(name: str | None, on_behalf_of: str | None) -> str:
    if name and name.startswith(GUEST):
        return _("%(address)s (guest)") % {"address": name.removeprefix(GUEST)}
    return _("%(name)s for %(absent)s") % {"name": name, "absent": on_behalf_of} if on_behalf_of else name or ""


def ending(task: Task) -> str:
    assert task.ended_at
    when = f"{moment(task.ended_at)} {timezone.localtime(task.ended_at).tzname()}"
    if task.outcome:
        words = {
            "who": acting(task.completed_by, task.on_behalf_of),
            "when": when,
            "outcome": outcome_label(task.outcome),
        }
        return _("Completed by %(who)s on %(when)s, with the outcome “%(outcome)s”.") % words
    event = task.events.get(type="withdrawn")
    words = {"who": event.actor or _("the workflow"), "when": when, "reason": event.data["reason"].replace("`", "")}
    return _("Withdrawn by %(who)s on %(when)s (%(reason)s).") % words


def refusal(task: Task, error: Refused) -> str:
    return error.message if task.active else ending(task)


def sentence(event: TaskEvent) -> str:
    data = event.data
    words = {
        **data,
        "who": acting(event.actor, data.get("on_behalf_of")) or _("The workflow"),
        "roles": ", ".join(data.get("roles") or data.get("add_roles") or []) or _("everyone"),
        "outcome": outcome_label(data.get("outcome", "")),
        "until": "until" in data and day(parse_timestamp(data["until"])),
    }
    sentences = {
        "created": _("Opened for the guest %(guest)s") if "guest" in data else _("Opened for %(roles)s"),
        "assigned": _("%(who)s assigned it to %(assignee)s"),
        "reassigned": _("%(who)s handed it to %(assignee)s")
        if "assignee" in data
        else _("%(who)s moved it to %(roles)s"),
        "released": _("%(who)s returned it to the pool"),
        "escalated": _("Escalated to %(roles)s") if data.get("add_roles") else _("Escalated"),
        "completed": _("%(who)s chose “%(outcome)s”"),
        "withdrawn": _("%(who)s withdrew it"),
        "migrated": _("%(who)s moved the case to version %(version)s of its workflow"),
        "commented": _("%(who)s commented"),
        "asked": _("%(who)s asked %(assignee)s"),
        "answered": _("%(who)s answered"),
        "put_aside": _("%(who)s put it aside until %(until)s"),
        "brought_back": _("%(who)s brought it back"),
        "guest_mailed": _("The link was mailed to the guest"),
        "guest_mail_failed": _("The mail to the guest could not be delivered"),
        "guest_link_read": _("%(who)s read the guest's link"),
        "guest_link_revoked": _("%(who)s revoked the guest's link"),
        "guest_link_renewed": _("%(who)s made a new link for %(guest)s")
        if "guest" in data
        else _("%(who)s made a new link for the guest"),
        "attached": _("%(who)s attached %(name)s"),
        "detached": _("%(who)s removed %(name)s"),
    }
    if event.actor and data.get("assignee") == event.actor:
        return _("%(who)s claimed it") % words
    if event.type == "escalated" and data["remind"] and not data["add_roles"] and "assignee" not in data:
        return _("A reminder fell due")
    return sentences.get(event.type, event.type) % words


def remark(event: TaskEvent) -> str:
    return str(event.data.get("text") or event.data.get("reason") or event.data.get("refused") or "")
