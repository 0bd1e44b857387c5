"""Checks that work can get done: workers, the tools that open runs need, and the runs themselves."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from django.db.models import Count, Min

from config.doctor import stuck
from config.doctor.findings import Finding, failure, fine, some, warning
from workflows.bus import pause, presence
from workflows.db import database
from workflows.language.data import JsonObject
from workflows.models import DeadLetter, Run, Wakeup, WorkflowVersion
from workflows.models.runs import OPEN
from workflows.tools import TOOLS

_LATE = timedelta(seconds=30)


def check_workers() -> Iterator[Finding]:
    unserved, now = presence.unserved_queues(), database.now()
    if unserved:
        yield failure(f"No worker takes work from: {some(unserved)}.", "Start `stepwell worker`.")
    if paused := pause.current():
        yield failure(
            f"Everything has been paused since {paused.since:%Y-%m-%d %H:%M} UTC: {paused.reason}",
            "When work may go on, run `stepwell resume --reason TEXT`.",
        )
    else:
        late = Wakeup.objects.filter(due_at__lt=now - _LATE).exclude(queue__in=unserved)
        for queue, count, oldest in late.values_list("queue").annotate(Count("id"), Min("due_at")):
            yield failure(
                f"`{queue}` is {(now - oldest).total_seconds():,.0f} s behind. Late wakeups: {count:,}.",
                "If the workers are busy, start more. If they are idle, one is frozen or blocked: restart it.",
            )
    if not presence.beats():
        yield warning("No beat is running, so retention and clean-up do not run.", "Start `stepwell beat`.")
    yield fine(f"Alive: {some([f'{process.queue} on {process.node}' for process in presence.alive()])}.")


def check_tools() -> Iterator[Finding]:
    open_runs = Run.objects.filter(status__in=OPEN)
    in_use = WorkflowVersion.objects.filter(release__in=open_runs.values("release"))
    releases = defaultdict(set)
    for release, definition in in_use.values_list("release", "definition"):
        for tool in _tools_of(definition) - TOOLS.keys():
            releases[tool].add(release)
    for tool, needing in sorted(releases.items()):
        runs = open_runs.filter(release__in=needing).values_list("tenant", "workflow").annotate(Count("id"))
        named = [f"{count:,} of {tenant}/{workflow}" for tenant, workflow, count in sorted(runs)]
        yield failure(
            f"This node has no tool `{tool}`. Open runs that may call it: {some(named)}.",
            "Add its module to STEPWELL_MODULES on every node, until those runs have ended.",
        )
    yield fine("This node has every tool that an open run may call.")


def _tools_of(definition: JsonObject) -> set[str]:
    agents = definition.get("agents", {}).values()
    callers = [*definition["steps"], *(tool for agent in agents for tool in agent.get("tools", {}).values())]
    return {caller["tool"] for caller in callers if "tool" in caller}


def check_runs() -> Iterator[Finding]:
    if runs := stuck.runs():
        yield failure(
            f"Open, but with nothing pending: {some([f'{tenant}/{run}' for tenant, run in runs])}.",
            "Rows were lost or deleted. Read each run's history, terminate it, and start what is left to do anew.",
        )
    if letters := sorted(DeadLetter.objects.values_list("tenant").annotate(Count("id"))):
        counts = [f"{count:,} in {tenant or 'no tenant'}" for tenant, count in letters]
        yield failure(
            f"Dead letters hold work up: {some(counts)}.",
            "Mend the error that each shows in the portal, and replay it.",
        )
    yield fine("Every open run has something pending.")
