"""An operator's answers to an incident: retry, skip, or give up."""

from msgspec import UNSET
from msgspec.structs import replace

from workflows.engine import each, effects, failures, records, withdrawal
from workflows.engine.events import GiveUp, Repair, Retry, Skip
from workflows.engine.kinds import exits
from workflows.engine.machine import Machine, Refused
from workflows.engine.orders import require_open
from workflows.engine.snapshot import Execution, Incident, Stage
from workflows.language import data
from workflows.language.model import End


def retry(m: Machine, event: Retry) -> None:
    execution, incident = _stopped_by(m, event)
    if event.state:
        m.snapshot.state = m.snapshot.state | event.state
        data.check_size(m.snapshot.state, "With these changes, the state", ("state",))
    if incident.error.code == "loop_limit" and execution.stage is Stage.ENTER:
        m.snapshot.grants[execution.step] = m.snapshot.entries[execution.step]
    execution.incident = replace(incident, open=False)
    execution.failures = execution.losses = 0
    if execution.stage in (Stage.WORK, Stage.EXIT):
        execution.error = None
    records.save_incident(m, execution, "retrying")
    records.save(m, execution, "running")
    _go_on(m, execution, execution.stage)


def skip(m: Machine, event: Skip) -> None:
    """Goes on with the operator's result. Without one, the step's `set` is left out, as for any skipped step."""
    execution, _ = _stopped_by(m, event)
    given, stage, step = event.result is not UNSET, execution.stage, m.step(execution)
    if stage is Stage.EXIT and given and (isinstance(step, End) or not execution.iteration):
        exits.complete_with(m, execution, event.result)
        return
    if stage is Stage.EXIT and not execution.iteration:
        raise Refused("result_required", "The run's output failed. To skip it, give the output as `result`.")
    if stage is Stage.ENTER:
        records.open_step(m, execution)
    withdrawal.withdraw_items(m, execution, "the step was skipped")
    records.resolve_incident(m, execution)
    if stage not in (Stage.SET, Stage.REFERENCE, Stage.ROUTE):  # in those, the work itself had finished
        execution.ending = "skipped"
    if given:
        execution.result = event.result
    records.save(m, execution, "running", output=execution.result)
    needs_set = execution.owner or (given and stage not in (Stage.REFERENCE, Stage.ROUTE, Stage.EXIT))
    _go_on(m, execution, Stage.SET if needs_set else Stage.ROUTE)


def give_up(m: Machine, event: GiveUp) -> None:
    execution, incident = _stopped_by(m, event)
    if m.whole(execution).undo:
        failures.fail_step(m, execution, incident.error)  # its entry stays failed, and the next one runs
    else:
        failures.fail_run(m, execution, incident.error)


def _stopped_by(m: Machine, event: Repair) -> tuple[Execution, Incident]:
    require_open(m)
    for execution in m.live():
        if (incident := execution.incident) and incident.id == event.incident and incident.open:
            m.accept(execution.step)
            return execution, incident
    raise Refused("incident_closed", "The incident is no longer open: it has been resolved, or is being retried.")


def _go_on(m: Machine, execution: Execution, stage: Stage) -> None:
    whole = m.whole(execution)
    if whole.undo:
        m.emit(effects.SaveUndo(whole.undo.entry, "running"))
    if execution.owner:
        each.nudge(m, whole, Stage.FEED)  # which starts the step's timeout afresh
    m.goto(execution, stage)
