import pytest

from workflows.testing import Invalid, Refused, Sandbox

REVIEW = """
id: w
roles: [claims]
steps:
  - id: first
    kind: task
    outcomes: [approve, reject]
    form: {properties: {sum: {type: number, minimum: 1}, currency: {default: EUR}}}
    outcome_forms: {reject: {required: [why]}}
    set: {first: "${ result }"}
    next: second
  - {id: second, kind: task, distinct_from: [first], exclude: [mal], exclude_starter: true}
"""


def one_task(fields, **options):
    return Sandbox(f"id: w\nsteps: [{{id: a, kind: task, set: {{r: '${{ result }}'}}, {fields}}}]", **options)


def test_the_result_has_the_outcome_the_prepared_data_and_the_people():
    run = Sandbox(REVIEW).start("w")
    run.task().complete("approve", {"sum": 5}, by="ann", on_behalf_of="bob")
    data = {"sum": 5, "currency": "EUR"}
    assert run.state["first"] == {"outcome": "approve", "data": data, "completed_by": "ann", "on_behalf_of": "bob"}
    assert isinstance(run.state["first"]["data"]["sum"], float)


@pytest.mark.parametrize(
    ("outcome", "data", "path"),
    [
        (None, {}, ("outcome",)),
        ("maybe", {}, ("outcome",)),
        ("approve", {"sum": 0}, ("data", "sum")),
        ("approve", [], ("data",)),
        ("approve", {"note": "\0"}, ("data", "note")),
        ("reject", {}, ("data", "why")),
    ],
)
def test_an_outcome_or_data_that_does_not_fit_leaves_the_task_open(outcome, data, path):
    task = Sandbox(REVIEW).start("w").task()
    with pytest.raises(Invalid) as refusal:
        task.complete(outcome, data)
    assert ([problem.path for problem in refusal.value.problems], task.status) == ([path], "open")


@pytest.mark.parametrize(
    ("by", "on_behalf_of"), [("ann", None), ("bob", None), ("mal", None), ("sam", None), ("eve", "ann")]
)
def test_four_eyes_bar_who_acted_or_was_acted_for_the_excluded_and_the_starter(by, on_behalf_of):
    run = Sandbox(REVIEW).start("w", by="sam")
    run.task().complete("approve", by="ann", on_behalf_of="bob")
    with pytest.raises(Refused) as refusal:
        run.task().complete(by=by, on_behalf_of=on_behalf_of)
    run.task().complete(by="eve")
    assert (refusal.value.code, run.status) == ("not_eligible", "completed")


def test_a_steps_own_id_covers_its_other_items():
    run = one_task("each: {items: [1, 2]}, distinct_from: [a]").start("w")
    run.task("a", 0).complete(by="ann")
    with pytest.raises(Refused, match="other than who completed `a`"):
        run.task("a", 1).complete(by="ann")


def test_an_assigned_task_is_for_its_assignee():
    run = one_task("assignee: ann").start("w")
    with pytest.raises(Refused, match="assigned to ann"):
        run.task().complete(by="bob")
    run.task().complete()
    assert run.output["r"]["completed_by"] == "ann"


def test_with_members_an_escalation_lets_another_role_in():
    box = one_task("roles: [claims], escalations: [{after: 1d, add_roles: [leads]}]", members={"lead": ["leads"]})
    task = box.start("w").task()
    with pytest.raises(Refused, match="roles claims"):
        task.complete(by="lead")
    box.advance("1d")
    task.complete(by="lead")
    assert task.status == "completed"


def test_an_escalation_does_not_narrow_a_task_that_everyone_may_work():
    box = one_task("escalations: [{after: 1d, add_roles: [leads]}]")
    task = box.start("w").task()
    box.advance("1d")
    assert task.roles == []


def test_a_task_is_completed_once():
    task = one_task("").start("w").task()
    task.complete()
    with pytest.raises(Refused) as refusal:
        task.complete()
    assert refusal.value.code == "task_closed"


def test_asking_for_a_task_that_is_not_open_says_which_are():
    with pytest.raises(LookupError, match=r"open task at `second`, but found none.*There are: `first`"):
        Sandbox(REVIEW).start("w").task("second")
