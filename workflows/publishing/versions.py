"""Every change of a definition is a new version."""

from dataclasses import dataclass

from django.db import transaction

from workflows import database
from workflows.access import audit
from workflows.errors import Invalid, NotFound, invalid
from workflows.language import reading, values
from workflows.language.data import JsonObject
from workflows.language.model import Call, Definition, StartsRun
from workflows.language.problems import Problem
from workflows.language.release import graph_hash, task_fields
from workflows.language.validation import Report, validate
from workflows.models import Project, Workflow, WorkflowVersion
from workflows.publishing import catalog


class InvalidDefinition(Invalid):
    pass


@dataclass(frozen=True)
class Saved:
    workflow: Workflow
    created: bool
    warnings: list[Problem]


def save(tenant: str, text: bytes | str, actor: str | None, project: str | None = None) -> Saved:
    report = validate(text, catalog.of(tenant))
    if report.errors:
        raise InvalidDefinition(*report.errors)
    return store(tenant, report, reading.decode(text) if isinstance(text, bytes) else text, actor, project)


@transaction.atomic
def store(tenant: str, report: Report, source: str, actor: str | None, project: str | None = None) -> Saved:
    """Nothing is stored if the canonical form equals the latest version's."""
    document = report.accepted()
    if project is not None and not Project.objects.of(tenant).filter(slug=project).exists():
        raise invalid("project", f"There is no project `{project}`.")
    Workflow.objects.get_or_create(tenant_id=tenant, slug=document["id"], defaults={"created_by": actor})
    workflow = lock(tenant, document["id"])
    if project not in (None, workflow.project):
        workflow.project = project
        workflow.save(update_fields=["project"])
    changed = workflow.graph_hash != graph_hash(document)
    if changed:
        _add_version(workflow, document, source, "updated" if workflow.version else "created", actor)
    return Saved(workflow, changed, report.warnings)


def lock(tenant: str, slug: str) -> Workflow:
    workflow = Workflow.objects.of(tenant).select_for_update(no_key=True).filter(slug=slug, deleted_at=None).first()
    if workflow is None:
        raise NotFound(f"There is no workflow `{slug}`.")
    return workflow


def find(workflow: Workflow, number: int | None) -> WorkflowVersion:
    version = workflow.versions.filter(number=workflow.version if number is None else number).first()
    if version is None:
        raise NotFound(f"`{workflow.slug}` has no version {number}. Its latest is {workflow.version}.")
    return version


def _add_version(workflow: Workflow, document: JsonObject, source: str, event: str, actor: str | None) -> None:
    definition = Definition.model_validate(document)
    workflow.version += 1
    workflow.name, workflow.description = definition.name or "", definition.description or ""
    workflow.definition, workflow.graph_hash, workflow.references = (
        document,
        graph_hash(document),
        _references(definition),
    )
    workflow.updated_by, workflow.updated_at = actor, database.now()
    workflow.save()
    workflow.versions.create(
        tenant_id=workflow.tenant_id,
        number=workflow.version,
        event=event,
        definition=document,
        graph_hash=workflow.graph_hash,
        source=source,
        created_by=actor,
    )
    audit.record(workflow.tenant_id, actor, f"workflow.{event}", f"workflow {workflow.slug}", version=workflow.version)


def _references(definition: Definition) -> JsonObject:
    calls = [step for step in definition.steps if isinstance(step, Call)]
    tasks = [task for step in definition.steps if (task := task_fields(step))]
    role_lists = [definition.roles, *(task.roles for task in tasks), *(task.runtime_roles for task in tasks)]
    role_lists += [escalation.add_roles for task in tasks for escalation in task.escalations]
    roles = {
        str(role) for roles in role_lists if isinstance(roles, list) for role in roles if not values.is_template(role)
    }
    return {
        "tools": sorted({call.tool for call in calls}),
        "connections": sorted({call.connection for call in calls if call.connection}),
        "workflows": sorted({step.workflow for step in definition.steps if isinstance(step, StartsRun)}),
        "roles": sorted(roles),
    }
