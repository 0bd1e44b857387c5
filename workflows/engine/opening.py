"""Starting a run. Whatever fails here refuses the start."""

from datetime import datetime

from workflows.engine import effects, flow, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import Restart, Started
from workflows.engine.machine import Machine, Refused
from workflows.engine.snapshot import FORMAT, Branch, Execution, Reference, Snapshot, Stage, Wait
from workflows.language.data import type_name
from workflows.language.expressions import ExpressionError
from workflows.language.problems import Invalid, Problem
from workflows.language.release import Release


def start(release: Release, event: Started, now: datetime) -> Machine:
    if not isinstance(event.input, dict):
        raise Invalid(Problem("type", f"A run's input is an object, not {type_name(event.input)}.", ("input",)))
    accepted = release.graph.input_schema.accept(event.input, ("input",))
    m = Machine(release, Snapshot(FORMAT, event.run, accepted, signals=event.signals), now)
    m.accept()
    if event.restart:
        _restart(m, event.restart)
        return m
    snapshot, own = m.snapshot, m.definition.business_reference
    try:
        if own and event.business_key is not None:
            own = own.model_copy(update={"key": None})
        defines_one = own and (own.key is not None or own.parts)
        inherited = Reference(event.business_key) if defines_one or not event.inherited else event.inherited
        snapshot.reference = Evaluator(m).reference(own, inherited) if own else inherited
        snapshot.state = Evaluator(m).state(m.definition.state)
    except ExpressionError as error:
        raise Invalid(Problem("expression_error", str(error), ("input",))) from None
    snapshot.start_at = event.start_at if event.start_at and event.start_at > now else None
    m.spawn(m.definition.steps[0].id, Stage.OPEN, Branch())
    return m


def _restart(m: Machine, restart: Restart) -> None:
    snapshot, (first, *others) = m.snapshot, restart.places
    snapshot.state, snapshot.reference, snapshot.forks = restart.state, restart.reference, dict(restart.forks)
    snapshot.actors, snapshot.owes = restart.actors, bool(restart.undos)
    for undo in restart.undos:
        inherited = {"key": str(undo.key), "input": undo.input}
        m.emit(effects.RegisterUndo(undo.entry, undo.step, undo.compensation_step, undo.result, inherited))
    m.spawn(first.step, Stage.OPEN, first.branch)
    for place in others:
        m.spawn(place.step, Stage.ARRIVE if place.arriving else Stage.ENTER, place.branch)


def open_run(m: Machine, execution: Execution) -> None:
    key = m.snapshot.reference.key
    if holder := flow.key_holder(m, key):
        raise Refused(
            "duplicate_business_key",
            f"The open run {holder} of `{m.definition.id}` already has the business key `{key}`.",
        )
    if m.snapshot.start_at:
        waits.begin(m, execution, Wait("timer", m.now))
        waits.set_alarm(m, execution, "start", m.snapshot.start_at)
    else:
        m.goto(execution, Stage.ENTER)
