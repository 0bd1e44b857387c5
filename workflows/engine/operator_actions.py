"""An operator's orders for a whole run: cancel, terminate, pause and resume. Repeating one changes nothing."""

from workflows.engine import alarms, closing
from workflows.engine.events import Cancel, Pause, Resume, Terminate
from workflows.engine.machine import Machine, Refused
from workflows.engine.snapshot import Closing


def require_open(m: Machine) -> None:
    if m.snapshot.ended:
        raise Refused("run_ended", f"The run has already ended: it is {m.snapshot.ended}.")


def cancel(m: Machine, _: Cancel) -> None:
    snapshot = m.snapshot
    if snapshot.ended == "cancelled" or (snapshot.closing and not snapshot.paused):
        return
    require_open(m)
    m.accept()
    if not snapshot.closing:
        closing.begin(m, Closing("cancelled"))
    _lift_pause(m)


def terminate(m: Machine, _: Terminate) -> None:
    if m.snapshot.ended != "terminated":
        require_open(m)
        m.accept()
        closing.terminate(m)
        _lift_pause(m)


def pause(m: Machine, _: Pause) -> None:
    require_open(m)
    if not m.snapshot.paused:
        m.accept()
        m.snapshot.paused = True
        waits = (execution.wait for execution in m.live() if execution.wait)
        m.snapshot.recall += tuple(wait.token for wait in waits if wait.reason == "call" and wait.token)


def resume(m: Machine, _: Resume) -> None:
    require_open(m)
    if m.snapshot.paused:
        m.accept()
        _lift_pause(m)


def _lift_pause(m: Machine) -> None:
    alarms.release_held(m)  # while still paused, so that they queue behind what arrived
    m.snapshot.paused = False
