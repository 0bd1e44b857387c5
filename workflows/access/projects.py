"""Projects: labels that group workflows, runs and connections."""

from django.apps import apps
from django.db import transaction

from workflows.access import audit
from workflows.errors import Refused
from workflows.models import Project


@transaction.atomic
def create(tenant: str, slug: str, actor: str | None, reason: str | None = None) -> Project:
    project, created = Project.objects.get_or_create(tenant_id=tenant, slug=slug)
    if not created:
        raise Refused("project_exists", f"The project `{slug}` already exists.")
    audit.record(tenant, actor, "project.created", f"project {slug}", **audit.why(reason))
    return project


@transaction.atomic
def delete(project: Project, actor: str, reason: str | None = None) -> None:
    """Deletes a project, unless a row in any app still belongs to it."""
    if project.slug == "default":
        raise Refused("project_in_use", "Every tenant keeps the project `default`.")
    for model in apps.get_models():
        has_label = any(field.attname == "project" for field in model._meta.concrete_fields)
        if has_label and model._default_manager.filter(tenant=project.tenant_id, project=project.slug).exists():
            raise Refused("project_in_use", f"The project `{project}` still has {model._meta.verbose_name_plural}.")
    audit.record(project.tenant_id, actor, "project.deleted", f"project {project}", **audit.why(reason))
    project.delete()
