"""A real run, written as a `workflows.testing` test. Each way of writing it is tried before it is handed out."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import timedelta
from uuid import UUID

from msgspec import UNSET

from workflows.engine import Refused, effects, events, status
from workflows.language import model
from workflows.language.business_time import Calendar, MissingCalendar
from workflows.language.data import Json
from workflows.language.problems import Invalid
from workflows.replay.original import Heard, Original
from workflows.replay.recording import Recording
from workflows.replay.script import BOX, RUN, Line, Script, TooLong, expectations
from workflows.testing import ToolCall, ToolError

_MOST_EVENTS = 2_000


def as_test(recording: Recording, source: Callable[[int], str]) -> str:
    """`source` gives a version's text."""
    if len(recording.events) > _MOST_EVENTS:
        raise Refused("cannot_export", f"The run has more than {_MOST_EVENTS:,} events, which is too many for a test.")
    original = Original(recording).replay()
    if restart := original.started.restart:
        raise Refused("cannot_export", f"A test begins at the first step, and this run restarts the run {restart.of}.")
    real, rows = _expectations(original), original.rows
    tries = [_Writer(original, source, exact=True)]
    if rows.ending and not original.migrations:
        tries.insert(0, _Writer(original, source, exact=False))
    for writer in tries:
        if not (fault := writer.write()) and (found := expectations(writer.script.run)) == real:
            break
    remarks, expected = [], real
    if fault or any(found[what] != real[what] for what in ("status", "path")):
        remarks = [f"The sandbox does not repeat this run, so the test needs your hand. {fault or ''}".strip()]
    elif found != real:
        remarks = [
            "The real run's data differed from this in what only it had, such as a child's id or a worker's delay."
        ]
        expected = found
    workflow, run = rows.release.graph.definition.id, rows.identity.id
    name = f"{workflow} {rows.snapshot.reference.key or run.hex[-8:]}"
    return writer.script.as_test(name, f"The run {run} of `{workflow}`, as it happened.", expected, remarks)


def _expectations(original: Original) -> dict[str, object]:
    rows = original.rows
    expected = {
        "status": status.status(rows.snapshot),
        "path": [r.step for r in rows.steps.values() if r.index is None],
    }
    completed = rows.ending and rows.ending.status == "completed"
    return {
        **expected,
        **({"output": rows.ending.output} if rows.ending and completed else {"state": rows.snapshot.state}),
    }


def _outcome(event: events.CallEnded) -> object:
    if not (error := event.error):
        return event.result
    flags = {"transient": event.transient, "unknown": event.unknown}
    return ToolError(error.code, error.message, error.details, retry_after=event.retry_after, **flags)


def _reply(turn: Json) -> object:
    calls = [ToolCall(call["name"], call["arguments"], turn["content"]) for call in turn["tool_calls"]]
    return calls or turn["content"]


class _Writer:
    """Mocks that answer at once read best. The exact way holds each call, and ends it at its recorded time."""

    def __init__(self, original: Original, source: Callable[[int], str], *, exact: bool) -> None:
        self.original, self.source, self.exact = original, source, exact
        self.recording = recording = original.recording
        releases = [recording.first_release, *(recording.release(event.version) for event in original.migrations)]
        calendars: Mapping[str, Calendar] = {
            name: release.calendar
            for release in releases
            if (name := release.graph.definition.calendar) and not isinstance(release.calendar, MissingCalendar)
        }
        most = 3 * (len(recording.events) + len(original.rows.steps)) + 1_000
        self.script, self.graph = Script(original.rows.created_at, calendars, most), releases[0].graph

    def write(self) -> str | None:
        """Gives what went wrong, if anything did."""
        early = defaultdict(list)
        for question, answer, place in self.original.answers:
            if isinstance(question, effects.ReadKeyedSignal) and answer and answer["signal"] != str(question.buffered):
                early[place].append(BOX.signal(question.name, answer["payload"], key=question.key))
        try:
            self._start()
            for place, heard in enumerate([None, *self.original.heard]):
                for line in (self._line(heard) if heard else None, *early[place]):
                    if line is not None:
                        self.script.do(line)
        except (Refused, Invalid, LookupError, TooLong) as error:
            return str(error)
        return None

    def _start(self) -> None:
        script, started = self.script, self.original.started
        script.publish(self.source(self.recording.first_release.version), self.graph)
        script.hold_everything(self.graph, but_steps=not self.exact)
        outcomes = defaultdict(list)
        for event, *_ in self.original.heard:
            if isinstance(event, events.CallEnded) and self._is_mocked(event) and not (event.late or event.lost):
                outcomes[event.step].append(_outcome(event))
        for connection in sorted(self._deduplicating()):
            script.do(BOX.deduplicate(connection))
        for name, given in outcomes.items():
            step = self.graph.steps[name]
            assert isinstance(step, model.Call)
            script.do(BOX.mock(step.tool, *given, step=name))
        key = started.business_key or (started.inherited.key if started.inherited else None)
        options = {"by": started.run.started_by, "business_key": key, "start_at": started.start_at}
        script.do(BOX.start(self.graph.definition.id, started.input, **options, id=str(started.run.id)), "run")
        for signal in started.signals:
            script.do(RUN.signal(signal.name, self.recording.payloads[signal.id]))

    def _deduplicating(self) -> set[str]:
        """The connections to which the run has, or might have, sent a request in doubt again."""
        ended = (event for event, *_ in self.original.heard if isinstance(event, events.CallEnded))
        steps = (self.graph.steps.get(event.step) for event in ended if event.unknown and event.repeatable)
        return {step.connection for step in steps if isinstance(step, model.Call) and step.connection}

    def _is_mocked(self, event: events.CallEnded) -> bool:
        return not self.exact and isinstance(self.graph.steps[event.step], model.Call)

    def _line(self, heard: Heard) -> Line | None:
        event, at = heard.event, heard.at
        if isinstance(event, events.Continued | events.CallReturned):
            return None
        if isinstance(event, events.CallEnded) and ((event.lost and event.repeatable) or self._is_mocked(event)):
            return None
        if isinstance(event, events.TimerFired):
            timer = self.original.effects[event.timer]
            assert isinstance(timer, effects.SetTimer)
            at = max(at, timer.alarm.due)
        least = timedelta(0) if self.exact or isinstance(event, events.TimerFired) else timedelta(seconds=1)
        if at - self.script.box.now > least:
            self.script.do(BOX.advance(at))
        return self._act(heard)

    def _act(self, heard: Heard) -> Line | None:
        match event := heard.event:
            case events.CallEnded():
                return self._end_call(event)
            case events.TaskCompleted():
                return self._complete(event)
            case events.SignalReceived() if event.step_run and heard.asked:
                return BOX.signal(event.name, event.payload, key=heard.asked[1]["key"])
            case events.SignalReceived():
                return RUN.signal(event.name, event.payload)
            case events.ChildEnded():
                return self._end_child(event)
            case events.Repair():
                return self._repair(event)
            case events.Migrated():
                self.graph = self.recording.release(event.version).graph
                self.script.publish(self.source(event.version), self.graph)
                self.script.hold_everything(self.graph)
                return RUN.migrate(steps=event.steps or None, state=event.state or None, confirm_overdue=True)
            case events.Cancel() | events.Terminate() | events.Pause() | events.Resume():
                order: Line = getattr(RUN, type(event).__name__.lower())
                return order()
        return None

    def _where(self, step_run: UUID) -> tuple[str, int | None]:
        """As the sandbox's run now calls it."""
        then, index = self.original.effects[step_run], self.original.rows.steps[step_run].index
        assert isinstance(then, effects.SaveStep)
        renamed = self.script.run._rows.snapshot.renamed
        return then.step if then.step in self.graph.steps else renamed.get(then.step, then.step), index

    def _end_call(self, event: events.CallEnded) -> Line | None:
        step, index = self._where(event.step_run)
        in_flight = self.script.calls(step, index) or self.script.calls(event.step, index)
        call = next((call for call in in_flight if call._overdue == event.late), None)
        if call is None or (
            event.error and event.error.code == "attempt_timeout" and any(c._overdue for c in in_flight)
        ):
            return None  # the sandbox has timed it out by itself
        return self.script.naming(call).finish(
            _reply(event.result) if call._agent and not event.error else _outcome(event)
        )

    def _complete(self, event: events.TaskCompleted) -> Line:
        (step, index), result = self._where(event.step_run), event.result
        task, person = RUN.task(step, index=index), result["on_behalf_of"] or result["completed_by"]
        if self.script.run.task(step, index).assignee not in (None, person):
            self.script.do(task.assign(person))
        arguments = [result["outcome"], *([result["data"]] if result["data"] else [])]
        return task.complete(*arguments, by=result["completed_by"], on_behalf_of=result["on_behalf_of"])

    def _end_child(self, event: events.ChildEnded) -> Line | None:
        if (place := self.script.children().get(self._where(event.step_run))) is None:
            return None  # it was withdrawn, and has been cancelled
        child = RUN.children[place]
        if event.status == "completed":
            return child.signal("completed", event.output)
        if event.status == "failed" and event.error:
            return child.signal("failed", {name: event.error[name] for name in ("code", "message")})
        return child.cancel() if event.status == "cancelled" else child.terminate()

    def _repair(self, event: events.Repair) -> Line:
        opened = self.original.effects[event.incident]
        assert isinstance(opened, effects.SaveIncident)
        step, index = self._where(opened.step_run) if opened.step_run else (opened.step, None)
        incident = RUN.incident(step, index=index)
        if isinstance(event, events.Retry):
            return incident.retry(state=event.state or None)
        if isinstance(event, events.Skip):
            return incident.skip(*([] if event.result is UNSET else [event.result]))
        if isinstance(event, events.ItHappened):
            return incident.happened(*([] if event.result is UNSET else [event.result]), keep=event.keep or None)
        return incident.did_not_happen() if isinstance(event, events.ItDidNotHappen) else incident.fail()
