"""A chaos run's figures, as a table in Markdown."""

import statistics
from collections import Counter

from tests.chaos.checker import TAKEOVER_SECONDS
from tests.chaos.faults import SHARES


def table(seed, evidence, faults, replies, seconds):
    journal, entries = evidence.journal, evidence.entries
    runs = Counter(status for runs in evidence.runs.values() for _, status, _ in runs)
    ((events,),) = evidence.rows("SELECT count(*) FROM workflows_event WHERE true")
    ((lost, late),) = evidence.rows(
        "SELECT count(*) FILTER (WHERE status = 'lost'), count(*) FILTER (WHERE late) FROM workflows_attempt WHERE true"
    )
    ((instants,),) = evidence.rows("SELECT count(*) FROM workflows_firing WHERE outcome = 'started'")
    settled = Counter(kind for (kind,) in evidence.rows("SELECT type FROM workflows_event WHERE type ~ 'happen'"))
    moved = {entry.key: entry.amount for entry in entries}
    acknowledged = {
        "starts": len(set(journal.starts)),
        "completions": len(set(journal.completions)),
        "signals": len(set(journal.signals)),
        "webhooks": len(dict(journal.deliveries)),
    }
    rows = {
        "Seed": seed,
        "Time": f"{seconds:.0f} s",
        "Runs": f"{runs.total():,}: {_listed(dict(runs.most_common()))}; {instants:,} were started by cron",
        "Events": f"{events:,}",
        "Faults": f"{len(faults)}: " + ", ".join(f"{kind} {faults.count(kind)}" for kind in SHARES),
        "Acknowledged": _listed(acknowledged),
        "Requests that were sent again": f"{replies[None]:,} that broke off, {replies[503]:,} that got 503",
        "Requests to the ledger": f"{len(entries):,}, for {len(moved):,} effects",
        "Attempts": f"{lost:,} lost, {late:,} late",
        "Money": f"{sum(each > 0 for each in moved.values()):,} charges, {sum(each < 0 for each in moved.values()):,}"
        " refunds",
        "Calls in doubt": f"{settled['incident.happened']} had happened, {settled['incident.did_not_happen']} had not",
        "Calls of killed and frozen workers": _takeovers(journal.takeovers),
    }
    return "\n".join(["", "| | |", "|---|---|", *(f"| {name} | {value} |" for name, value in rows.items())])


def _listed(counts):
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _takeovers(takeovers):
    if not takeovers:
        return "none were timed"
    times = [seconds for _, seconds in takeovers]
    text = f"{len(times)} taken over, in {statistics.median(times):.1f} s at the median and {max(times):.1f} s at most"
    late = sum(seconds > TAKEOVER_SECONDS for seconds in times)
    return f"{text}; {late} took over {TAKEOVER_SECONDS} s" if late else text
