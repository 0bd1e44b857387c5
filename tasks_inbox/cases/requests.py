"""A member's own requests: following one, and withdrawing it."""

from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils.translation import gettext as _

from tasks_inbox.cases.progress import Progress
from workflows.access import starting
from workflows.db import database
from workflows.engine import events
from workflows.errors import NotFound, Refused
from workflows.language.model import Definition
from workflows.models import Member, RunRequest, StepDefinition, StepRun
from workflows.runtime import operator_actions, releases


def offered(member: Member) -> list[Definition]:
    """The published definitions that the member may start."""
    published = filter(None, (workflow.published_id for workflow in starting.startable(member)))
    return [releases.graph(member.tenant_id, release).definition for release in published]


def of(member: Member) -> QuerySet[RunRequest]:
    found = RunRequest.objects.of(member.tenant_id).filter(username=member.username)
    return found.select_related("run").order_by("-run_id")


def find(member: Member, run_id: UUID) -> Progress:
    if request := of(member).filter(run=run_id).first():
        return Progress(request.run)
    raise NotFound(_("There is no such request, or it is not one of yours."))


def may_withdraw(request: Progress) -> bool:
    return request.status == "open" and request.latest.status != "compensating" and not _is_past_return(request)


@transaction.atomic
def withdraw(member: Member, run_id: UUID, reason: str | None = None) -> None:
    """Cancels the run that carries the request. Repeating it is harmless."""
    request, held = find(member, run_id), None
    while held != request.latest.id:  # the run may hand over to a successor while this waits for its lock
        held = request.latest.id
        operator_actions.hold(member.tenant_id, held)
        request = find(member, run_id)
    if request.status in ("withdrawing", "withdrawn"):
        return
    if request.status != "open":
        raise Refused("run_ended", _("The request has already ended, so it was not withdrawn."))
    order = events.Cancel(reason=reason or "Its requester withdrew it.")
    if not may_withdraw(request) or not operator_actions.give(member.tenant_id, held, order, member.username):
        raise Refused("cannot_withdraw", _("The request has gone too far to be withdrawn. Ask an operator."))
    of(member).filter(run=run_id).update(withdrawn_at=database.now())


def _is_past_return(request: Progress) -> bool:
    """Whether it has passed a `commit`, or begun a call that its workflow marks as irreversible."""
    irreversible = StepDefinition.objects.of(request.tenant).filter(
        release=OuterRef("run__release"), step=OuterRef("step"), action_class="irreversible"
    )
    begun = Q(status="running") | Q(attempts__isnull=False)
    steps = StepRun.objects.of(request.tenant).filter(run__in=request.runs)
    return steps.filter(Q(kind="commit", status="completed") | (Q(Exists(irreversible)) & begun)).exists()
