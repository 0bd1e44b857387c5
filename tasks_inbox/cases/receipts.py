"""Runs that outsiders start on a public form, and the receipts by which they follow them."""

from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from tasks_inbox.cases import guest_limits
from tasks_inbox.cases.progress import Progress
from tasks_inbox.models import Receipt
from tasks_inbox.tasks import link_secrets
from workflows.db import database
from workflows.errors import NotFound
from workflows.language import data as json_data
from workflows.language.data import JsonObject
from workflows.models import Workflow
from workflows.runtime import start
from workflows.runtime.store import Cause


@dataclass(frozen=True)
class Sender:
    form_key: str  # random, and known only to their browser
    address: str
    member: str | None  # if they are signed in to the workflow's tenant, so that four eyes know them
    uploader: str


@transaction.atomic
def submit(workflow: Workflow, data: JsonObject, sender: Sender) -> str:
    """Starts a run, and returns its receipt's secret. The same form with the same data gives the same receipt."""
    tenant = workflow.tenant_id
    secret = link_secrets.derive([workflow.pk, sender.form_key, json_data.encode(data)])
    digest = link_secrets.digest(secret)
    database.lock_name("receipt", digest)
    if not Receipt.objects.of(tenant).filter(digest=digest).exists():
        limits = settings.STEPWELL_PUBLIC_STARTS_PER_ADDRESS, settings.STEPWELL_PUBLIC_STARTS_PER_FORM
        guest_limits.spend(tenant, f"start {workflow.slug}", sender.address, *limits)
        cause = Cause(sender.member, "public form", uploader=sender.uploader)
        run = start.start(tenant, start.Request(workflow.slug, data), cause)
        Receipt.objects.create(tenant_id=tenant, run_id=run.id, digest=digest)
    return secret


def find(secret: str) -> Progress:
    """The receipt names its tenant, so this query is not scoped to one."""
    if receipt := Receipt.objects.filter(digest=link_secrets.digest(secret)).select_related("run").first():
        return Progress(receipt.run)
    raise NotFound(_("This link leads nowhere. Check that you copied all of it."))
