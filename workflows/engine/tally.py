"""Keeps the totals that an `until` counts in `results`, so that each finished item is looked at once.

A tally only saves work. Where it cannot be sure to give what the expression gives, `each` reads all the results.
"""

from contextlib import suppress
from decimal import Decimal

import msgspec

from workflows.engine import keys
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Tally
from workflows.language import numbers
from workflows.language.expressions import Counted, ExpressionError, Scope, compile_counted

_SMALLEST, _LARGEST = Decimal("0.0001"), 10**10


def add(machine: Machine, whole: Execution, item: Execution) -> None:
    """Counts an item that has just been closed."""
    progress = whole.each
    assert progress
    before, progress.tally = progress.tally, None
    counted, finished = _counted(machine, whole), progress.started - progress.live
    if counted is None or item.ending == "skipped":  # a late result may still become a skipped item's
        return
    scope = Evaluator(machine, whole, results=[item.result if item.ending == "completed" else None]).scope
    basis = _basis(machine, counted, scope)
    if finished == 1:
        before = Tally(basis, 0, [0] * len(counted.counts))
    if before and (before.basis, before.items) == (basis, finished - 1):
        with suppress(ExpressionError, ArithmeticError):
            parts = zip(before.totals, counted.counts, strict=True)
            progress.tally = Tally(basis, finished, [_plus(total, count.evaluate(scope)) for total, count in parts])


def _plus(total: float, part: float) -> float:
    """Adds in decimal. It refuses what is no plain amount, because an expression might round that."""
    exact = numbers.exact(total) + numbers.exact(part)
    if abs(exact) >= _LARGEST or abs(part) >= _LARGEST or numbers.exact(part) % _SMALLEST:
        raise ArithmeticError
    return float(exact) if isinstance(total + part, float) else int(exact)


def holds(machine: Machine, whole: Execution) -> bool | None:
    """Whether `until` holds, or None if the tally cannot tell."""
    progress = whole.each
    assert progress
    if (tally := progress.tally) and (counted := _counted(machine, whole)):
        scope = Evaluator(machine, whole, results=tally.totals).scope
        if (tally.basis, tally.items) == (_basis(machine, counted, scope), progress.started - progress.live):
            with suppress(ExpressionError):
                return value if isinstance(value := counted.rest.evaluate(scope), bool) else None
    return None


def _counted(machine: Machine, whole: Execution) -> Counted | None:
    each = machine.step(whole).repetition
    counted = compile_counted(each.until, "results") if each and each.until else None
    timed = counted and any(read.variable == "now" for count in counted.counts for read in count.reads)
    return None if timed else counted


def _basis(machine: Machine, counted: Counted, scope: Scope) -> str:
    """The digest of all else that the counts depend on. The state, the calendar and the version may all change."""
    given = [count.needed(scope) | {"results": None} for count in counted.counts]
    calendar = msgspec.to_builtins(scope.calendar, order="deterministic")
    return keys.digest([machine.release.version, counted.rest.source, given, calendar])
