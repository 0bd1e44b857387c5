import pytest

from tests.engine.harness import Checked, called, entries, sandbox, start, waits, workflow
from workflows.language import limits

CALL = '- {id: sub, kind: subworkflow, workflow: c, input: {n: 1}, set: {r: "${ result }"}}'
ASK = "- {id: ask, kind: task}"
UNDOABLE = """
- {id: book, kind: call, tool: echo, compensation: unbook, next: ask}
- {id: ask, kind: task}
- {id: unbook, kind: task}
"""


def child(steps, header="", id="c"):
    return workflow(steps, header, id)


def family(steps, *children, header=""):
    box = sandbox(steps, header, *children)
    return box, box.start("w")


def test_output_comes_back_through_nested_children():
    middle = child('- {id: sub, kind: subworkflow, workflow: leaf, set: {n: "${ result.n + input.n }"}}')
    box, run = family(CALL, middle, child('- {id: ask, kind: task, set: {n: "${ result.data.n }"}}', id="leaf"))
    assert run.waiting_on[0]["child"] == run.children[0].id
    box.runs[-1].task().complete(data={"n": 41})
    assert run.output == {"r": {"n": 42}}


def test_the_version_is_the_one_published_when_the_step_starts_unless_it_is_named():
    steps = """
    - {id: ask, kind: task, next: latest}
    - {id: latest, kind: subworkflow, workflow: c, set: {latest: "${ result }"}, next: pinned}
    - {id: pinned, kind: subworkflow, workflow: c, version: 1, set: {pinned: "${ result }"}}
    """
    box, run = family(steps, child("- {id: z, kind: end, output: old}"))
    box.publish(child("- {id: z, kind: end, output: new}"))
    run.task().complete()
    assert run.output == {"latest": "new", "pinned": "old"}


def test_a_child_that_is_not_waited_for_is_on_its_own():
    steps = '- {id: sub, kind: subworkflow, workflow: c, wait: false, set: {r: "${ result }"}, next: ask}\n' + ASK
    _, run = family(steps, child(ASK))
    run.terminate()
    assert (run.state, run.children[0].status) == ({"r": {"run": run.children[0].id}}, "waiting")


@pytest.mark.parametrize(
    ("header", "reference"),
    [("", {"key": "K", "parts": {"a": "1"}}), ("business_reference: {key: own}", {"key": "own", "parts": {}})],
)
def test_a_child_inherits_the_business_reference_unless_it_defines_one(header, reference):
    _, run = family(CALL, child(ASK, header), header="business_reference: {key: K, parts: {a: 1}}")
    assert run.children[0].business_reference == reference


def test_a_child_that_waits_resumes_and_then_fails_fails_the_parents_step():
    _, run = family(CALL, child("- {id: ask, kind: task, next: stop}\n- {id: stop, kind: fail, code: no_stock}"))
    run.children[0].task().complete()
    error = run.incident("sub").error
    assert (error["code"], error["details"]["status"], error["details"]["error"]["code"]) == (
        "child_failed",
        "failed",
        "no_stock",
    )


@pytest.mark.parametrize(("order", "status"), [("cancel", "cancelled"), ("terminate", "terminated")])
def test_a_child_that_is_stopped_on_its_own_fails_the_step_and_a_retry_starts_another(order, status):
    _, run = family(CALL, child(ASK))
    getattr(run.children[0], order)()
    assert (run.incident().error["code"], run.incident().error["details"]["status"]) == ("child_failed", status)
    run.incident().retry()
    run.children[1].task().complete()
    assert run.output == {"r": {}}


@pytest.mark.parametrize("kind", ["subworkflow", "continue_with"])
def test_a_workflow_that_is_not_published_fails_the_step_until_it_is(kind):
    box, run = family(f"- {{id: sub, kind: {kind}, workflow: c}}")
    assert run.incident().error["code"] == "not_published"
    box.publish(child("- {id: z, kind: end}"))
    run.incident().retry()
    assert [each.status for each in box.runs] == ["completed", "completed"]


def test_input_that_the_child_refuses_fails_the_step():
    _, run = family(CALL, child(ASK, "input_schema: {required: [name]}"))
    assert (run.incident().error["code"], run.children) == ("invalid_input", [])


def test_a_cancelled_parent_names_the_child_that_it_waits_for_and_undoes_its_own_work_after_it():
    steps = """
    - {id: hold, kind: call, tool: echo, compensation: release, next: sub}
    - {id: sub, kind: subworkflow, workflow: c}
    - {id: release, kind: call, tool: echo}
    """
    _, run = family(steps, child(UNDOABLE))
    run.cancel()
    assert (run.status, waits(run), called(run)) == ("compensating", [("sub", "child")], ["hold"])
    run.children[0].task("unbook").complete()
    assert (run.status, run.children[0].status, called(run)) == ("cancelled", "cancelled", ["hold", "release"])


@pytest.mark.parametrize("cancel_first", [False, True])
def test_terminate_ends_the_children_at_once(cancel_first):
    box, run = family(CALL, child("- {id: sub, kind: subworkflow, workflow: leaf}"), child(UNDOABLE, id="leaf"))
    if cancel_first:
        run.cancel()
    run.terminate()
    assert ([each.status for each in box.runs], entries(box.runs[-1])) == (["terminated"] * 3, [("book", "skipped")])


def test_only_the_parent_steps_own_compensation_undoes_a_completed_child():
    steps = """
    - {id: sub, kind: subworkflow, workflow: c, compensation: undo, next: stop}
    - {id: stop, kind: fail}
    - {id: undo, kind: call, tool: echo}
    """
    _, run = family(steps, child(UNDOABLE))
    run.children[0].task().complete()
    assert (entries(run), entries(run.children[0])) == ([("sub", "completed")], [("book", "skipped")])


def test_a_workflow_that_calls_itself_for_ever_meets_its_limit_and_can_be_cancelled():
    box, run = family("- {id: again, kind: subworkflow, workflow: w}")
    assert len(box.runs) == limits.CHILD_DEPTH.value + 1
    assert limits.CHILD_DEPTH.setting in box.runs[-1].incident().error["message"]
    run.cancel()
    assert {each.status for each in box.runs} == {"cancelled"}


def test_the_error_of_the_deepest_child_can_be_kept_in_the_top_runs_state():
    top = """
    - {id: sub, kind: subworkflow, workflow: c, on_failure: {to: z, set: {error: "${ error }"}}}
    - {id: z, kind: end}
    """
    _, run = family(top, child("- {id: again, kind: subworkflow, workflow: c, failure_policy: fail}"))
    assert limits.CHILD_DEPTH.setting in run.output["error"]["message"]


def test_continue_with_completes_the_run_and_starts_the_next_after_its_delay():
    steps = '- {id: go, kind: continue_with, workflow: c, set: {n: 7}, input: {n: "${ state.n }"}, delay: 1h}'
    box, run = family(
        steps, child('- {id: z, kind: end, output: "${ input.n }"}'), header="business_reference: {key: K}"
    )
    assert (run.status, run.continued_by.status, run.continued_by.business_reference["key"]) == (
        "completed",
        "scheduled",
        "K",
    )
    box.advance("1h")
    assert run.continued_by.output == 7


def test_the_next_run_inherits_the_unconsumed_signals():
    steps = "- {id: ask, kind: task, next: go}\n- {id: go, kind: continue_with, workflow: c}"
    _, run = family(steps, child('- {id: hear, kind: signal, signal: paid, set: {got: "${ result }"}}'))
    run.signal("paid", 5)
    run.task().complete()
    assert run.continued_by.output == {"got": 5}


def test_a_run_hands_its_unique_key_to_the_one_that_continues_it():
    steps = "- {id: ask, kind: task, next: go}\n- {id: go, kind: continue_with, workflow: w}"
    run = start(steps, "business_reference: {key: K, unique: true}")
    run.task().complete()
    assert run.continued_by.status == "waiting"


def test_a_parent_waits_for_the_run_that_continues_its_child_and_cancels_that_one():
    box = Checked(
        workflow(CALL), child("- {id: go, kind: continue_with, workflow: last}"), child(ASK, "output: last", "last")
    )
    finished, cancelled = box.start("w"), box.start("w")
    finished.children[0].continued_by.task().complete()
    cancelled.cancel()
    assert finished.output == {"r": "last"}
    assert (cancelled.status, cancelled.children[0].continued_by.status) == ("cancelled", "cancelled")
