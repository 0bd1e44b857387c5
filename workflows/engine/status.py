"""What a snapshot means to people: the run's status, and what it waits for."""

from itertools import islice

from workflows.engine.outcomes import is_stopped
from workflows.engine.snapshot import Execution, Snapshot, Wait
from workflows.language.data import JsonObject, timestamp_text

_MOST_WAITS = 100
_BUSY = ("call", "undo")


def status(snapshot: Snapshot) -> str:
    live = snapshot.executions.values()
    if snapshot.ended:
        return snapshot.ended
    if snapshot.paused:
        return "paused"
    if any(is_stopped(execution) for execution in live):
        return "incident"
    if snapshot.closing or any(execution.undo for execution in live):
        return "compensating"
    if snapshot.start_at:
        return "scheduled"
    busy = snapshot.agenda or any(execution.wait and execution.wait.reason in _BUSY for execution in live)
    return "running" if busy else "waiting"


def waiting_on(snapshot: Snapshot) -> list[JsonObject]:
    waits = (
        _describe(snapshot, execution, execution.wait)
        for execution in snapshot.executions.values()
        if execution.wait and execution.wait.reason not in _BUSY
    )
    return list(islice(waits, _MOST_WAITS))


def _describe(snapshot: Snapshot, execution: Execution, wait: Wait) -> JsonObject:
    alarms = execution.alarms + (snapshot.executions[execution.owner].alarms if execution.owner else ())
    until = min((alarm.due for alarm in alarms if alarm.purpose != "escalation"), default=None)
    named = {"key": wait.key, wait.reason: wait.token or wait.signal, "index": execution.index}
    return {
        "step": execution.step,
        "reason": wait.reason,
        "since": timestamp_text(wait.since),
        "until": until and timestamp_text(until),
        **{name: value if isinstance(value, int) else str(value) for name, value in named.items() if value is not None},
    }
