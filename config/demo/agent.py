"""The demo's agent, which cannot run until someone connects a model."""

from django.conf import settings
from django.urls import reverse

from config.demo import examples
from connectors.models import Connection
from workflows.models import Workflow
from workflows.publishing import releases, versions


def load(tenant: str) -> None:
    """Saves the example, and publishes it once there is a model, unless a user has published or unpublished it."""
    workflow = Workflow.objects.of(tenant).filter(slug="triage").first()
    workflow = workflow or versions.save(tenant, examples.TRIAGE.read_bytes(), "demo").workflow
    untouched = workflow.status == "draft" and workflow.updated_by == "demo" and not workflow.deleted_at
    if untouched and _has_model(tenant):
        releases.publish(tenant, workflow.slug, None, "demo")


def instructions(tenant: str) -> str:
    if _has_model(tenant):
        return ""
    page = settings.STEPWELL_PUBLIC_URL + reverse("admin:connectors_connection_changelist")
    return (
        "\nThe workflow `triage` lets a model assess a claim, and is unpublished until it has one. As admin, add an\n"
        f"`openai` connection named `model` at {page}, then publish it.\n"
        "For a server on this machine, start with STEPWELL_ALLOWED_NETWORKS=127.0.0.1/32.\n"
    )


def _has_model(tenant: str) -> bool:
    return Connection.objects.of(tenant).filter(name="model", connector="openai").exists()
