"""Runs in a few words, for lists."""

from workflows.models import Run


def waiting_at(run: Run) -> str:
    return ", ".join(dict.fromkeys(f"{wait['step']} ({wait['reason']})" for wait in run.waiting_on))
