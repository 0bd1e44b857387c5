"""`decision`, with or without a table."""

from itertools import islice

from workflows.engine import outcomes, records
from workflows.engine.evaluation import Evaluator
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution
from workflows.language.model import Decision


def start(m: Machine, execution: Execution, step: Decision) -> None:
    if step.rules is None:
        outcomes.succeed(m, execution)
        return
    evaluator = Evaluator(m, execution)
    matching = (order for order, rule in enumerate(step.rules) if evaluator.holds(rule.when))
    matched = list(islice(matching, 1 if step.hit == "first" else None))
    results = evaluator.data("then", [step.rules[order].then for order in matched])
    records.save(m, execution, "running", input={"matched": matched})
    m.note("decision.made", execution, matched=matched)
    outcomes.succeed(m, execution, results if step.hit == "collect" else next(iter(results), None))
