"""The runtime's SQL. A transition's one statement is made of the `WRITES` that it has rows for."""

from functools import lru_cache

from workflows.bus import store as bus

# Both rows are locked, so a statement that had to wait reads both afresh. The clock is read after that.
LOCK_RUN = """
    SELECT locked.*, stepwell_now() FROM (
        SELECT run.project, run.release_id, run.workflow, run.version, run.graph_hash,
               run.parent_id, run.parent_step_run, run.awaited_as, run.last_sequence, run.revision,
               snapshot.control::text,
               snapshot.input_digest, CASE WHEN pg_column_size(snapshot.input) < 1000 THEN snapshot.input::text END,
               snapshot.state_digest, CASE WHEN pg_column_size(snapshot.state) < 1000 THEN snapshot.state::text END
        FROM workflows_run AS run JOIN workflows_runsnapshot AS snapshot ON snapshot.run_id = run.id
        WHERE run.id = %(run)s AND run.tenant_id = %(tenant)s
        FOR NO KEY UPDATE
    ) AS locked
"""

FIND_RELEASE = """
    SELECT workflow.project, release.id, release.number, release.graph_hash, stepwell_now()
    FROM workflows_workflow AS workflow JOIN workflows_release AS release ON release.workflow_id = workflow.id
    WHERE workflow.tenant_id = %(tenant)s AND workflow.slug = %(workflow)s AND workflow.status = 'published'
      AND coalesce(release.number = %(version)s::int, release.id = workflow.published_id)
"""

READ_CALL = """
    SELECT run.release_id, step_run.step, step_run.input, stepwell_now()
    FROM workflows_steprun AS step_run JOIN workflows_run AS run ON run.id = step_run.run_id
    WHERE step_run.id = %(step_run)s AND step_run.tenant_id = %(tenant)s
      AND EXISTS (SELECT FROM workflows_wakeup WHERE id = %(wakeup)s AND token = %(token)s)
"""

# A successor takes its predecessor's key over. Otherwise the holder keeps it, and is named.
CLAIM_KEY = """
    INSERT INTO workflows_keyclaim AS claim (tenant_id, workflow, key, run_id)
    VALUES (%(tenant)s, %(workflow)s, %(key)s, %(run)s)
    ON CONFLICT (tenant_id, workflow, key) DO UPDATE
    SET run_id = CASE WHEN claim.run_id = %(predecessor)s::uuid THEN excluded.run_id ELSE claim.run_id END
    RETURNING run_id
"""

WRITES = {
    "gate": bus.DELETE_CLAIMED,
    "new_run": """
        INSERT INTO workflows_run (
            id, tenant_id, project, release_id, workflow, version, graph_hash, parent_id, parent_step_run, awaited_as,
            started_by, status, business_key, business_parts, waiting_on, error, continued_by, active_steps,
            last_sequence, revision, created_at, updated_at, ended_at)
        VALUES (
            %(run)s, %(tenant)s, %(project)s, %(release)s, %(workflow)s, %(version)s, %(graph_hash)s, %(parent)s,
            %(parent_step_run)s, %(awaited_as)s, %(started_by)s, %(status)s, %(key)s, %(parts)s::jsonb,
            %(waiting_on)s::json, %(error)s::json, %(continued_by)s, %(active_steps)s, %(sequence)s, %(revision)s,
            %(now)s, %(now)s, %(ended_at)s)
    """,
    "new_snapshot": """
        INSERT INTO workflows_runsnapshot (run_id, tenant_id, control, input, input_digest, state, state_digest, output)
        VALUES (%(run)s, %(tenant)s, %(control)s::json, %(input)s::json, %(input_digest)s, %(state)s::json,
                %(state_digest)s, %(output)s::json)
    """,
    "run": """
        UPDATE workflows_run
        SET status = %(status)s, business_key = %(key)s, business_parts = %(parts)s::jsonb,
            waiting_on = %(waiting_on)s::json, active_steps = %(active_steps)s, last_sequence = %(sequence)s,
            revision = %(revision)s, updated_at = %(now)s,
            error = CASE WHEN ended_at IS NULL THEN %(error)s::json ELSE error END,
            continued_by = coalesce(continued_by, %(continued_by)s), ended_at = coalesce(ended_at, %(ended_at)s)
        WHERE id = %(run)s
    """,
    "snapshot": """
        UPDATE workflows_runsnapshot
        SET control = %(control)s::json, state = coalesce(%(state)s::json, state),
            state_digest = coalesce(%(state_digest)s, state_digest), output = coalesce(output, %(output)s::json)
        WHERE run_id = %(run)s
    """,
    "events": """
        INSERT INTO workflows_event (run_id, tenant_id, sequence, type, step, at, actor, node, cause, data, given)
        SELECT %(run)s, %(tenant)s, sequence, type, step, %(now)s, %(actor)s, %(node)s, %(cause)s, data, given
        FROM json_to_recordset(%(events)s::json)
            AS new(sequence int, type text, step text, data json, given bool)
    """,
    "steps": """
        INSERT INTO workflows_steprun AS old (
            id, run_id, tenant_id, position, step, kind, iteration, index, status, input, output, error, edges,
            started_at, ended_at)
        SELECT id, %(run)s, %(tenant)s, position, step, kind, iteration, index, status, input, output, error, edges,
               %(now)s, CASE WHEN ended THEN %(now)s END
        FROM json_to_recordset(%(steps)s::json) AS new(
            id uuid, position bigint, step text, kind text, iteration int, index int, status text,
            input json, output json, error json, edges jsonb, ended bool)
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, input = coalesce(excluded.input, old.input), error = excluded.error,
            output = coalesce(excluded.output, old.output), edges = excluded.edges, ended_at = excluded.ended_at
    """,
    "late_result": """
        UPDATE workflows_steprun SET output = %(late_result)s::json -> 'output'
        WHERE id = (%(late_result)s::json ->> 'step_run')::uuid AND output IS NULL AND status <> 'completed'
    """,
    "attempts": """
        INSERT INTO workflows_attempt AS old (
            id, step_run_id, tenant_id, number, status, late, output, error, node, started_at, ended_at)
        SELECT id, step_run, %(tenant)s, number, status, late, output, error, %(node)s, started_at, %(now)s
        FROM json_to_recordset(%(attempts)s::json) AS new(
            id uuid, step_run uuid, number int, status text, late bool, output json, error json, started_at timestamptz)
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, late = true, output = excluded.output,
            error = coalesce(excluded.error, old.error),
            node = excluded.node, started_at = excluded.started_at, ended_at = excluded.ended_at
        WHERE old.status <> 'succeeded' AND excluded.status <> 'lost'
    """,
    "items": """
        INSERT INTO workflows_stepitem (step_run_id, tenant_id, index, value)
        SELECT step_run, %(tenant)s, first + place - 1, value
        FROM json_to_recordset(%(items)s::json) AS new(step_run uuid, first int, items json),
             json_array_elements(items) WITH ORDINALITY AS item(value, place)
    """,
    "dropped_items": "DELETE FROM workflows_stepitem WHERE step_run_id = ANY(%(dropped_items)s)",
    "timers": """
        INSERT INTO workflows_timer (id, run_id, tenant_id, step_run_id, purpose, status, due_at, ended_at)
        SELECT id, %(run)s, %(tenant)s, step_run, purpose, status, due, CASE WHEN status <> 'pending' THEN %(now)s END
        FROM json_to_recordset(%(timers)s::json)
            AS new(id uuid, step_run uuid, purpose text, status text, due timestamptz)
    """,
    "fired_timers": "UPDATE workflows_timer SET status = 'fired', ended_at = %(now)s WHERE id = ANY(%(fired_timers)s)",
    "cancelled_timers": """
        UPDATE workflows_timer SET status = 'cancelled', ended_at = %(now)s WHERE id = ANY(%(cancelled_timers)s)
    """,
    "cancelled_wakeups": "DELETE FROM workflows_wakeup WHERE id = ANY(%(cancelled_wakeups)s)",
    "incidents": """
        INSERT INTO workflows_incident AS old (
            id, run_id, tenant_id, step, step_run_id, status, code, error, opened_at, resolved_at)
        SELECT id, %(run)s, %(tenant)s, step, step_run, status, error ->> 'code', error, %(now)s,
               CASE WHEN status = 'resolved' THEN %(now)s END
        FROM json_to_recordset(%(incidents)s::json) AS new(id uuid, step text, step_run uuid, status text, error json)
        ON CONFLICT (id) DO UPDATE
        SET status = excluded.status, code = excluded.code, error = excluded.error, resolved_at = excluded.resolved_at
    """,
    "undos": """
        INSERT INTO workflows_compensationentry (
            step_run_id, run_id, tenant_id, step, compensation_step, "order", status, result)
        SELECT step_run, %(run)s, %(tenant)s, step, compensation_step,
               place + (SELECT coalesce(max("order"), 0) FROM workflows_compensationentry WHERE run_id = %(run)s),
               status, result
        FROM json_to_recordset(%(undos)s::json)
            AS new(step_run uuid, step text, compensation_step text, place int, status text, result json)
        ON CONFLICT (step_run_id) DO NOTHING
    """,
    "undo_statuses": """
        UPDATE workflows_compensationentry SET status = %(undo_statuses)s::json ->> step_run_id::text
        WHERE step_run_id = ANY(ARRAY(SELECT json_object_keys(%(undo_statuses)s::json)::uuid))
    """,
    "skipped_undos": """
        UPDATE workflows_compensationentry SET status = 'skipped' WHERE run_id = %(run)s AND status = 'pending'
    """,
    "signals": """
        INSERT INTO workflows_signal (
            id, tenant_id, name, run_id, payload, sent_by, created_at, consumed_at, consumed_by)
        SELECT id, %(tenant)s, name, %(run)s, payload, sent_by, %(now)s,
               CASE WHEN consumed_by IS NOT NULL THEN %(now)s END, consumed_by
        FROM json_to_recordset(%(signals)s::json)
            AS new(id uuid, name text, payload json, sent_by text, consumed_by uuid)
    """,
    "consumed_signals": """
        UPDATE workflows_signal
        SET run_id = %(run)s, consumed_at = %(now)s, consumed_by = (%(consumed_signals)s::json ->> id::text)::uuid
        WHERE id = ANY(ARRAY(SELECT json_object_keys(%(consumed_signals)s::json)::uuid))
    """,
    "key_waits": """
        INSERT INTO workflows_keywait (step_run, run_id, tenant_id, name, key, since)
        SELECT step_run, %(run)s, %(tenant)s, name, key, %(now)s
        FROM json_to_recordset(%(key_waits)s::json) AS new(step_run uuid, name text, key text)
    """,
    "ended_key_waits": "DELETE FROM workflows_keywait WHERE step_run = ANY(%(ended_key_waits)s)",
    "released_keys": "DELETE FROM workflows_keyclaim WHERE run_id = %(run)s",
    "wakeups": bus.INSERT,
}


@lru_cache(maxsize=256)
def transition(writes: tuple[str, ...]) -> str:
    """Its one row tells whether the wakeup that caused the transition was still this worker's."""
    parts = ",".join(f"{name} AS ({WRITES[name]})" for name in writes)
    gate = "EXISTS (SELECT FROM gate)" if "gate" in writes else "true"
    return f"WITH {parts} SELECT {gate}, {bus.NOTIFY if 'wakeups' in writes else 0}"
