"""Gives a signal to the step that has waited longest for it, or buffers it until a step asks."""

from workflows.engine.behaviour import kind_of
from workflows.engine.events import SignalReceived
from workflows.engine.machine import Machine, Refused
from workflows.engine.snapshot import BufferedSignal


def on_received(machine: Machine, event: SignalReceived) -> None:
    if machine.snapshot.ended:
        raise Refused("run_ended", f"The run cannot take a signal, because it is {machine.snapshot.ended}.")
    waiting = [
        (execution.wait.since, execution)
        for execution in machine.live()
        if execution.wait and execution.wait.signal == event.name and event.step_run in (None, execution.id)
    ]
    if waiting:
        _, execution = min(waiting, key=lambda pair: pair[0])
        machine.accept(execution.step)
        kind_of(machine, execution).resume(machine, execution, event)
    elif event.step_run is None:
        machine.accept()
        machine.snapshot.signals += (BufferedSignal(event.signal, event.name),)
