from typing import Any

import django.db.models.deletion
from django.db import migrations, models

import workflows.models.base

# The failed attempts of open runs' calls that have had no success, nor a result from an operator, oldest first.
FAILED_ATTEMPTS = """
    SELECT step_run.run_id, step_run.id, step_run.step, step_run.input, run.release_id, event.at, event.data
    FROM workflows_run AS run
    JOIN workflows_event AS event ON event.run_id = run.id AND event.type = 'call.ended'
    JOIN workflows_steprun AS step_run ON step_run.id = (event.data ->> 'step_run')::uuid
    WHERE run.ended_at IS NULL AND step_run.kind = 'call' AND step_run.status <> 'completed'
      AND (step_run.status <> 'skipped' OR coalesce(step_run.output::text, 'null') = 'null')
      AND NOT EXISTS (SELECT FROM workflows_attempt WHERE step_run_id = step_run.id AND status = 'succeeded')
    ORDER BY event.run_id, event.sequence
"""


def note_doubts(apps: Any, editor: Any) -> None:
    """Snapshots of format 1 do not say which calls are in doubt, but their histories do."""
    names = ("Run", "Event", "RunSnapshot", "Incident", "WorkflowVersion")
    runs, events, snapshots, incidents, versions = (apps.get_model("workflows", name).objects for name in names)
    noted = set()
    with editor.connection.cursor() as cursor:
        cursor.execute(FAILED_ATTEMPTS)
        attempts = cursor.fetchall()
    for run, step_run, name, given, release, at, ended in attempts:
        if step_run in noted or not _is_unclear(ended):
            continue
        noted.add(step_run)
        steps = versions.values_list("definition", flat=True).get(release=release)["steps"]
        step: dict[str, Any] = next((step for step in steps if step["id"] == name), {})
        if _only_reads(step, given):
            continue
        control = snapshots.values_list("control", flat=True).get(run=run)
        irreversible = step["action_class"] == "irreversible" if "action_class" in step else ended.get("irreversible")
        found = {"step_run": str(step_run), "step": name, "since": at.isoformat()}
        found |= {"error": ended["error"] | {"details": {}}, "irreversible": bool(irreversible)}
        doubt = found | {"key": str(step_run)}
        if execution := control.get("executions", {}).get(str(step_run)):
            execution["doubt"] = doubt
            incidents.filter(run=run, step_run=step_run, resolved_at=None).update(idempotency_key=step_run)
        else:
            control.setdefault("loose_ends", []).append(doubt)
        snapshots.filter(run=run).update(control=control | {"format": 2})
        tenant, last, moved_at = runs.values_list("tenant_id", "last_sequence", "updated_at").get(id=run)
        line = {"type": "call.doubt_found", "step": name, "data": found, "cause": "an upgrade", "given": True}
        events.create(tenant_id=tenant, run_id=run, sequence=last + 1, at=moved_at, node="", **line)
        runs.filter(id=run).update(last_sequence=last + 1)


def _is_unclear(ended: dict[str, Any]) -> bool:
    error = ended["error"]
    status = error["details"].get("status") if error["code"] == "http_error" else None
    return bool(ended.get("unknown")) or error["code"] == "bad_response" or (isinstance(status, int) and status >= 500)


def _only_reads(step: dict[str, Any], given: Any) -> bool:
    is_get = step.get("tool") == "http.request" and str(given.get("method", "GET")).upper() == "GET"
    return "compensation" not in step and step.get("action_class", "read" if is_get else "write") == "read"


class Migration(migrations.Migration):
    dependencies = [("workflows", "0011_dismissals")]

    operations = [
        migrations.AddField("compensationentry", "inherited", workflows.models.base.DataField(null=True)),
        migrations.AddField("incident", "halts", models.BooleanField(db_default=True)),
        migrations.AddField("incident", "idempotency_key", models.UUIDField(null=True)),
        migrations.AddField("steprun", "idempotency_key", models.UUIDField(null=True)),
        migrations.AddIndex(
            "steprun",
            models.Index(
                name="step_run_by_key", fields=["idempotency_key"], condition=models.Q(idempotency_key__isnull=False)
            ),
        ),
        migrations.AlterField(
            "compensationentry",
            "step_run",
            models.OneToOneField(
                db_constraint=False,
                on_delete=django.db.models.deletion.DO_NOTHING,
                primary_key=True,
                related_name="+",
                serialize=False,
                to="workflows.steprun",
            ),
        ),
        migrations.RunPython(note_doubts, migrations.RunPython.noop),
    ]
