"""A sandbox that holds the interpreter to its purity on every event of every test."""

from collections import defaultdict
from textwrap import dedent, indent

import msgspec

from workflows.engine import advance, effects, events
from workflows.engine.snapshot import Snapshot
from workflows.testing import PermanentError, Sandbox, ToolError

DECLINED = PermanentError("declined", "The card was declined.", {"status": 402})
BUSY = ToolError("http_error", "The service is busy.", {"status": 503}, transient=True)
CUT_OFF = ToolError("connection_error", "The connection was dropped.", transient=True, unknown=True)


def echo(input, context):
    return input


def through_json(value, kind):
    return msgspec.json.decode(msgspec.json.encode(value), type=kind)


class Checked(Sandbox):
    """Beside each run it replays a twin, whose snapshot and events have been through JSON, and compares the two."""

    def __init__(self, *definitions, **options):
        super().__init__(*definitions, **options)
        self.log = defaultdict(list)  # by run id: (event, now, effects)
        self._stored = {}
        self._interpret, self._world.interpret = self._world.interpret, self._check
        self.mock("echo", echo)

    def _check(self, rows, event):
        run_id, started = str(rows.identity.id), isinstance(event, events.Started)
        given, stored = (None, None) if started else (rows.snapshot, self._stored[run_id])
        try:
            produced = self._interpret(rows, event)
        finally:
            assert started or msgspec.json.encode(given) == stored, "`advance` changed its input"
        twin = stored and msgspec.json.decode(stored, type=Snapshot)
        assert twin == given, "the snapshot did not survive JSON"
        twin, replayed = advance(rows.release, twin, through_json(event, type(event)), self.now)
        assert (twin, replayed) == (rows.snapshot, produced), "the replay went another way"
        self._stored[run_id] = msgspec.json.encode(twin)
        self.log[run_id].append((event, self.now, replayed))
        return produced

    def effects(self, run, kind):
        return [effect for _, _, produced in self.log[run.id] for effect in produced if isinstance(effect, kind)]

    def history(self, run, type):
        return [line for line in self.effects(run, effects.Happened) if line.type == type]

    def timers(self, run):
        """The purposes of those that are still set."""
        ended = {effect.id for effect in self.effects(run, effects.EndTimer)}
        return [timer.alarm.purpose for timer in self.effects(run, effects.SetTimer) if timer.alarm.id not in ended]


def workflow(steps, header="", id="w"):
    return f"id: {id}\n{dedent(header)}\nsteps:\n{indent(dedent(steps), '  ')}"


def sandbox(steps, header="", *others, **options):
    """With the workflow `w`, and a tool `echo` that returns its input."""
    return Checked(workflow(steps, header), *others, **options)


def start(steps, header="", **input):
    return sandbox(steps, header).start("w", input)


def statuses(run, step):
    return [row.status for row in run.steps if row.step == step and row.index is None]


def item_statuses(run, step):
    return [row.status for row in run.steps if row.step == step and row.index is not None]


def called(run):
    return [call.step for call in run.calls]


def open_tasks(run):
    return [task.step for task in run.tasks]


def entries(run):
    return [(entry.step, entry.status) for entry in run.compensations]


def waits(run):
    return [(wait["step"], wait["reason"]) for wait in run.waiting_on]
