"""Recording who stands in for whom."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from tasks_inbox.models import Absence
from tasks_inbox.tasks.eligibility import active_members
from workflows.access import audit, usernames
from workflows.db import database
from workflows.errors import Forbidden, invalid
from workflows.language.data import timestamp_text
from workflows.models import Access, Member


def involving(member: Member) -> QuerySet[Absence]:
    return Absence.objects.of(member.tenant_id).filter(Q(member=member) | Q(substitute=member))


@transaction.atomic
def record(by: Member, username: str, substitute: str, start: datetime, end: datetime) -> Absence:
    """Records an absence, unless it would give no cover that there is not already."""
    username, substitute = (usernames.spelt(name, by.tenant_id) for name in (username, substitute))
    _require_authority(by, username)
    if substitute == username:
        raise invalid("substitute", _("Nobody can stand in for themselves."))
    if end <= start:
        raise invalid("end", _("An absence must end after it starts."))
    if end <= database.now():
        raise invalid("end", _("This absence is already over."))
    absence = Absence(
        tenant_id=by.tenant_id,
        member=_member(by, "username", username),
        substitute=_member(by, "substitute", substitute),
        start=start,
        end=end,
        recorded_by=by.username,
        by_operator=by.may(Access.OPERATOR),
    )
    words = {"name": substitute, "roles": ", ".join(lacking := uncovered_roles(absence))}
    if lacking and len(lacking) == len(absence.member.roles):
        message = _("%(name)s has none of your roles (%(roles)s), and so could not work your tasks.") % words
        raise invalid("substitute", f"{message} {_('Choose someone else, or ask an operator to record it.')}")
    database.lock_name("absence", by.tenant_id, username)
    earlier = Absence.objects.of(by.tenant_id).filter(member=absence.member, substitute=absence.substitute)
    if earlier.filter(start__lte=start, end__gte=end, by_operator__gte=absence.by_operator):
        raise invalid("start", _("%(name)s is already recorded as the substitute for this time.") % words)
    absence.save()
    _audit(by, "absence.recorded", absence)
    return absence


def uncovered_roles(absence: Absence) -> list[str]:
    """The absent member's roles whose tasks the substitute cannot work."""
    return (
        [] if absence.by_operator else [role for role in absence.member.roles if role not in absence.substitute.roles]
    )


@transaction.atomic
def cancel(by: Member, absence: Absence) -> None:
    _require_authority(by, absence.member.username)
    _audit(by, "absence.cancelled", absence)
    absence.delete()


def _require_authority(by: Member, username: str) -> None:
    if username != by.username and not by.may(Access.OPERATOR):
        raise Forbidden(_("Only the person who is away, or an operator, can record or cancel an absence."))


def _member(by: Member, field: str, username: str) -> Member:
    if member := active_members(by.tenant_id).filter(user__username=username).first():
        return member
    raise invalid(field, _("There is no active member named %(name)s.") % {"name": username}, "unknown_member")


def _audit(by: Member, action: str, absence: Absence) -> None:
    period = {"start": timestamp_text(absence.start), "end": timestamp_text(absence.end)}
    audit.record(
        by.tenant_id, by.username, action, f"member {absence.member}", substitute=absence.substitute.username, **period
    )
