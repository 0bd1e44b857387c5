"""A restored run goes on at another time, and so with other ids. Its calls must have the same keys."""

from tests.engine.harness import DECLINED, sandbox, workflow
from workflows.testing import HOLD

RUN = "01b8fbd2-0000-7000-8000-000000000001"
CHILD = workflow(
    """
    - {id: pay, kind: call, tool: echo, input: "${ input }", next: again}
    - {id: again, kind: continue_with, workflow: last, input: "${ input }"}
    """,
    id="child",
)
LAST = workflow('- {id: pay, kind: call, tool: echo, input: ["${ input }"]}', id="last")
STEPS = """
- {id: wait, kind: signal, signal: go, next: charge}
- {id: charge, kind: call, tool: bank, each: {items: [1, 2]}, input: ["${ state.round }", "${ item }"],
   compensation: refund, set: {round: "${ state.round + 1 }"}, next: [{to: charge, when: state.round < 2}, {to: kids}]}
- {id: kids, kind: subworkflow, workflow: child, each: {items: [1, 2]}, input: {n: "${ item }"}, next: stop}
- {id: stop, kind: fail}
- {id: refund, kind: call, tool: echo, input: {undo: "${ original.input }"}}
"""


def keys(after, order, id=RUN):
    box = sandbox(STEPS, "state: {round: 0}", CHILD, LAST)
    box.mock("bank", HOLD)
    run = box.start("w", id=id)
    box.advance(after)
    run.signal("go")
    for index in order * 2:
        run.held("charge", index).finish()
    return {repr(call.input): call.idempotency_key for each in box.runs for call in each.calls}


def test_calls_undos_children_and_successors_have_the_same_keys_whenever_and_in_whatever_order_they_come():
    first = keys("1m", [0, 1])
    assert len(set(first.values())) == len(first) == 12
    assert keys("3d", [1, 0]) == first
    assert not set(keys("1m", [0, 1], id=RUN[:-1] + "2").values()) & set(first.values())


def test_a_child_that_is_started_again_has_new_keys_because_the_first_has_undone_its_work():
    child = workflow("- {id: pay, kind: call, tool: bank, failure_policy: fail}", id="child")
    box = sandbox("- {id: a, kind: subworkflow, workflow: child}", "", child)
    box.mock("bank", DECLINED, None)
    run = box.start("w")
    run.incident().retry()
    assert len({call.idempotency_key for each in run.children for call in each.calls}) == 2


def test_a_retry_with_the_same_input_keeps_the_key():
    box = sandbox("- {id: a, kind: call, tool: bank}")
    box.mock("bank", DECLINED, None)
    run = box.start("w")
    run.incident().retry()
    assert run.calls[0].idempotency_key == run.calls[1].idempotency_key


def test_a_new_step_under_the_id_of_a_renamed_one_has_a_key_of_its_own():
    box = sandbox("- {id: a, kind: call, tool: bank}")
    box.mock("bank", HOLD, None)
    run = box.start("w")
    box.publish(workflow("- {id: b, kind: call, tool: bank, next: a}\n- {id: a, kind: call, tool: bank}"))
    run.migrate(steps={"a": "b"})
    run.held().finish()
    assert (run.status, len({call.idempotency_key for call in run.calls})) == ("completed", 2)
