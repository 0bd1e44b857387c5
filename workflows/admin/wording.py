"""Runs and their events, in words."""

from collections.abc import Mapping, Sequence

from workflows.language.data import JsonObject, as_text
from workflows.language.durations import parse_timestamp
from workflows.language.problems import printable
from workflows.models import Event, Incident, Run

_PLAIN = {
    "running": "Workers are working on it.",
    "paused": "It is paused. What arrives or falls due is kept until it resumes.",
    "compensating": "It is undoing its finished steps, latest first.",
    "completed": "It completed.",
    "cancelled": "It was cancelled.",
    "terminated": "It was terminated, and nothing was undone.",
}
_AWAITED = {"task": "a person", "timer": "a timer", "child": "a child run", "retry": "the next attempt"}
_MOST_NAMED = 3


def situation(run: Run, incidents: Sequence[Incident], names: Mapping[str, str]) -> str:
    if run.status == "incident" and incidents:
        return f"It is stopped at “{names[incidents[0].step]}” until an operator acts."
    if run.status == "failed":
        return f"It failed at “{names.get(run.error['step'])}”: {run.error['message']}"
    if run.status == "scheduled":
        return f"It starts at {_time(run.waiting_on[0]['until'])}."
    if run.status == "waiting":
        waits = list(dict.fromkeys(_wait(wait, names) for wait in run.waiting_on))
        more = f"; and for {len(waits) - _MOST_NAMED} more" if len(waits) > _MOST_NAMED else ""
        return f"It waits for {'; and for '.join(waits[:_MOST_NAMED])}{more}."
    return "It completed, and handed over to another run." if run.continued_by else _PLAIN.get(run.status, "")


def _wait(wait: JsonObject, names: Mapping[str, str]) -> str:
    what = _AWAITED.get(wait["reason"]) or f"the signal “{wait['signal']}”"
    return f"{what} at “{names[wait['step']]}”" + (f", until {_time(wait['until'])}" if wait["until"] else "")


def _time(text: str) -> str:
    return f"{parse_timestamp(text):%Y-%m-%d %H:%M} UTC"


def waiting_at(run: Run) -> str:
    return ", ".join(dict.fromkeys(f"{wait['step']} ({wait['reason']})" for wait in run.waiting_on))


def gist(event: Event) -> str:
    """The one thing in an event's data that a reader is most likely to want."""
    data = event.data
    if error := data.get("error"):
        text = f"{error['code']}: {error['message']}"
    elif event.type == "task.completed":
        text = data["result"]["outcome"]
    elif data.get("to"):
        text = f"→ {', '.join(data['to'])}"
    elif "attempt" in data:
        text = f"attempt {data['attempt']}" + (", late" if data.get("late") else "")
    else:
        text = next(
            (as_text(data[key]) for key in ("reason", "name", "workflow", "until", "at", "question") if data.get(key)),
            "",
        )
    return printable(text, 160)
