"""Checks that a task's outcome is read, and that an approval names who may give it."""

import re
from collections.abc import Iterator

from workflows.language.expressions import Expression
from workflows.language.expressions.reads import Read
from workflows.language.model import EDGE_FIELDS, Step, Terminal
from workflows.language.problems import Problem
from workflows.language.validation.expressions import Use
from workflows.language.validation.outline import Outline

_OUTCOME = re.compile(r"\boutcome\b")
_OTHER_PART = re.compile(r"""[.?"'](data|completed_by|on_behalf_of)\b""")


def errors(outline: Outline, uses: list[Use]) -> Iterator[Problem]:
    yield from _open_approvals(outline)
    if outline.dropped & {*EDGE_FIELDS, "set", "each", "business_reference"}:
        return
    if not all(isinstance(use.expression, Expression) for use in uses):
        return
    readers = _Readers(uses, _gives_its_state(outline))
    for path, step in outline.placed:
        if len(set(step.edge_outcomes)) > 1 and step.next and not readers.read_outcome_of(step):
            yield Problem("unread_outcome", _unread(step), (*path, "next"))


def _open_approvals(outline: Outline) -> Iterator[Problem]:
    if outline.header.roles or "roles" in outline.dropped:
        return
    for path, step in outline.placed:
        approval = step.approval_fields
        if approval and not (approval.roles or approval.runtime_roles or approval.assignee):
            message = "Any member could give this approval. Give it `roles`, like `roles: [finance]`, or an `assignee`."
            yield Problem("approver_required", message, (*path, "approval"))


def _gives_its_state(outline: Outline) -> bool:
    """Whether the run's output can be its final state."""
    last = (step for _, step in outline.placed if step.id not in outline.compensations)
    return outline.header.output is None and any(
        step.own_output is None if step.GIVES_OUTPUT else not (step.next or isinstance(step, Terminal)) for step in last
    )


def _unread(step: Step) -> str:
    first, to = step.edge_outcomes[0], step.next[0].to
    if step.repetition:
        remedy = f'Test the items in a `when`, like `result.all(r, r.outcome == "{first}")`'
    else:
        remedy = f"Give each outcome an edge, like `{{to: {to}, outcome: {first}}}` (in a class, map each to its steps)"
    return (
        f"Nothing reads the outcome of `{step.id}`, so the run goes on in the same way after "
        f"{' and '.join(f'`{name}`' for name in step.edge_outcomes[:10])}. {remedy}, or keep it with `set`."
    )


class _Readers:
    """Follows a task's result through the state keys that keep it."""

    def __init__(self, uses: list[Use], gives_state: bool) -> None:
        self._gives_state = gives_state
        self._of: dict[tuple[str, str | None], list[Use]] = {}
        self._idle: set[tuple[str, str | None]] = set()
        for use in uses:
            for read in use.reads:
                if read.variable == "state":
                    self._of.setdefault(("state", read.key), []).append(use)
                elif use.step and read.variable in ("result", "results") and read.key in (None, "outcome"):
                    self._of.setdefault(("result", use.step.id), []).append(use)

    def read_outcome_of(self, step: Step) -> bool:
        if any(edge.outcome is not None for edge in step.next):
            return True
        holders: list[tuple[str, str | None]] = [("result", step.id)]
        seen = set(holders)
        for holder in holders:
            for use in self._of.get(holder, ()):
                if _OUTCOME.search(use.source):
                    return True
                whole = not step.repetition and Read("result") in use.reads and holder[0] == "result"
                if use.condition or (_OTHER_PART.search(use.source) and not whole):
                    continue
                if (key := use.sets) is None or self._gives_state:
                    return True  # it is handed on whole, to a service, a person or the run's caller
                fresh = {("state", key), ("state", None)} - seen - self._idle
                seen |= fresh
                holders += fresh
        self._idle |= seen
        return False
