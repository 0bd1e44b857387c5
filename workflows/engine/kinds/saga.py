"""`compensate` and `commit`. Both wait for their turn, which `closing.settle` gives them."""

from workflows.engine import waits
from workflows.engine.machine import Machine
from workflows.engine.snapshot import Execution, Wait
from workflows.language.model import Commit, Compensate


def start(m: Machine, execution: Execution, _: Commit | Compensate) -> None:
    waits.begin(m, execution, Wait("undo", m.now))
