"""`timer`."""

from datetime import datetime

from workflows.engine import outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Wait
from workflows.language.data import timestamp_text
from workflows.language.model import Timer


def ends_at(evaluator: Evaluator, step: Timer) -> datetime:
    if step.until is None:
        return evaluator.typed("duration", step.duration, evaluator.after)
    return evaluator.typed("until", step.until, evaluator.scope.calendar.moment)


def start(m: Machine, execution: Execution, step: Timer) -> None:
    due = ends_at(Evaluator(m, execution), step)
    records.save(m, execution, "running", input={"until": timestamp_text(due)})
    if due <= m.now:
        outcomes.succeed(m, execution)
        return
    waits.begin(m, execution, Wait("timer", m.now))
    waits.set_alarm(m, execution, "timer", due)
    m.note("timer.started", execution, until=timestamp_text(due))
