"""`signal`. One that is sent to the run before a step waits for it is buffered, so there is no gap to fall into."""

from uuid import UUID

from workflows.engine import effects, outcomes, records, waits
from workflows.engine.evaluation import Evaluator
from workflows.engine.events import SignalReceived
from workflows.engine.machine import Machine, Refused
from workflows.engine.snapshot import BufferedSignal, Execution, Wait
from workflows.language import fields
from workflows.language.data import Json
from workflows.language.model import Signal


def start(m: Machine, execution: Execution, step: Signal) -> None:
    evaluator = Evaluator(m, execution)
    name = evaluator.typed("signal", step.signal, fields.to_name)
    key = None if step.key is None else evaluator.typed("key", step.key, fields.to_name)
    early = _stored(m, name, key)
    records.save(m, execution, "running", input={"signal": name, "key": key})
    if early:
        m.snapshot.signals = tuple(signal for signal in m.snapshot.signals if signal.id != early[0])
        _consume(m, execution, early[0], name, early[1])
        return
    waits.begin(m, execution, Wait("signal", m.now, signal=name, key=key))
    m.note("signal.awaited", execution, name=name, key=key)
    if key is not None:
        m.emit(effects.AwaitKey(execution.id, name, key))


def _stored(m: Machine, name: str, key: str | None) -> tuple[UUID, Json] | None:
    """The id and payload of the oldest signal that is already there."""
    buffered = next((signal.id for signal in m.snapshot.signals if signal.name == name), None)
    if key is None:
        return (buffered, m.ask(effects.ReadSignal(buffered))) if buffered else None
    found = m.ask(effects.ReadKeyedSignal(name, key, buffered))
    return (UUID(found["signal"]), found["payload"]) if found else None


def on_received(m: Machine, event: SignalReceived) -> None:
    if m.snapshot.ended:
        raise Refused("run_ended", f"The run cannot take a signal, because it is {m.snapshot.ended}.")
    waiting = [
        (execution.wait.since, execution)
        for execution in m.live()
        if execution.wait and execution.wait.signal == event.name and event.step_run in (None, execution.id)
    ]
    if waiting:
        _, execution = min(waiting, key=lambda pair: pair[0])
        m.accept(execution.step)
        _consume(m, execution, event.signal, event.name, event.payload)
    elif event.step_run is None:
        m.accept()
        m.snapshot.signals += (BufferedSignal(event.signal, event.name),)


def _consume(m: Machine, execution: Execution, signal: UUID, name: str, payload: Json) -> None:
    m.emit(effects.ConsumeSignal(signal, execution.id))
    m.note("signal.consumed", execution, signal=str(signal), name=name)
    outcomes.succeed(m, execution, payload)
