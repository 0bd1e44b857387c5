"""What would lose a person's decision, or a branch's value, is refused."""

import hashlib
import json

import pytest

from tests.language.helpers import codes, hash_of, report_on
from workflows import sdk
from workflows.language.release import graph_hash
from workflows.language.validation import Catalog
from workflows.steps.parser import validate
from workflows.testing import Invalid, Refused, Sandbox

PAY = "{id: pay, kind: call, tool: t}"


def review(fields, after=PAY, header="output: done"):
    return report_on(f"{{id: a, kind: task, outcomes: [approve, reject], {fields}}}, {after}", header)


@pytest.mark.parametrize(
    ("fields", "after"),
    [
        ("next: pay", PAY),
        ("set: {n: '${ result.data.outcome_code }'}, next: pay", PAY),
        ("next: [{to: pay, when: result.data.n > 1}, pay]", PAY),
        ("set: {r: '${ result }'}, next: pay", PAY),
        ("set: {r: '${ result }'}, next: pay", "{id: pay, kind: call, tool: t, input: '${ state.r.data }'}"),
        ("each: {items: [1, 2]}, next: pay", PAY),
        ("each: {items: [1, 2], until: size(results) > 0}, next: pay", PAY),
        ("each: {items: [1, 2]}, set: {n: '${ result.map(r, r.data.n) }'}, next: pay", PAY),
    ],
)
def test_a_rejection_that_would_pay_is_refused(fields, after):
    found = review(fields, after)
    assert codes(found.errors) == [("unread_outcome", "steps[0].next")]
    assert "`approve` and `reject`" in found.errors[0].message


@pytest.mark.parametrize(
    ("fields", "after"),
    [
        ("next: [{to: pay, outcome: approve}]", PAY),
        ("next: [{to: pay, when: result.outcome == 'approve'}]", PAY),
        ("set: {said: '${ result.outcome }'}, next: pay", PAY),
        ("set: {r: '${ result }'}, next: pay", "{id: pay, kind: call, tool: t, when: state.r.outcome == 'approve'}"),
        ("next: {to: pay, set: {r: '${ result }'}}", "{id: pay, kind: call, tool: t, input: '${ state }'}"),
        ("set: {r: '${ result }'}, next: pay", "{id: pay, kind: end, output: '${ state.r }'}"),
        ("""each: {items: [1, 2]}, next: {to: pay, when: 'result.all(r, r.outcome == "approve")'}""", PAY),
    ],
)
def test_an_outcome_that_is_read_or_handed_on_is_accepted(fields, after):
    assert review(fields, after).errors == []


def test_a_result_in_the_final_state_is_handed_on():
    assert review("set: {r: '${ result }'}, next: pay", header="").errors == []


def test_a_class_is_refused_too():
    class Payout(sdk.Workflow):
        id = "payout"
        steps = (sdk.Task("review", outcomes=["approve", "reject"]), sdk.Call("pay", "t", approval=sdk.Approval()))

    with pytest.raises(Invalid) as refusal:
        Payout.document()
    assert {problem.code for problem in refusal.value.problems} == {"unread_outcome", "approver_required"}


def approval(fields, header=""):
    return f"id: w\n{header}\nsteps: [{{id: pay, kind: call, tool: t, approval: {{{fields}}}}}]"


def test_an_approval_needs_roles_or_an_assignee():
    assert codes(validate(approval("title: Pay"), Catalog()).errors) == [("approver_required", "steps[0].approval")]
    for text in (approval("roles: [cfo]"), approval("assignee: ann"), approval("", "roles: [cfo]")):
        assert validate(text, Catalog()).errors == []


def test_an_approval_whose_roles_come_out_empty_is_not_open_to_everybody():
    run = Sandbox(approval("roles: '${ input.roles }'")).start("w", {"roles": []})
    assert run.incident().error["code"] == "not_eligible"


def test_the_starter_cannot_approve_unless_the_approval_says_so():
    with pytest.raises(Refused):
        Sandbox(approval("roles: [cfo]")).start("w", by="sam").task().complete("reject", by="sam")
    run = Sandbox(approval("roles: [cfo], exclude_starter: false")).start("w", by="sam")
    run.task().complete("reject", by="sam")
    assert run.status == "failed"


def test_a_stored_approval_keeps_its_meaning_and_its_hash():
    stored = {"format": 1, "id": "w", "steps": [{"id": "pay", "kind": "call", "tool": "t", "approval": {}}]}
    box = Sandbox()
    box.publish(stored, stored=True)
    run = box.start("w", by="sam")
    run.task().complete("reject", by="sam")
    assert run.status == "failed"
    stored["steps"][0]["approval"] = {"roles": ["cfo"]}
    released = hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()
    assert graph_hash(stored) == hash_of(approval("roles: [cfo], exclude_starter: false")) == released
    assert hash_of(approval("roles: [cfo]")) == hash_of(approval("roles: [cfo], exclude_starter: true")) != released


@pytest.mark.parametrize("fields", ["roles: [cfo]", "roles: [cfo], exclude_starter: false"])
def test_an_approvals_canonical_form_means_the_same_when_saved_again(fields):
    document = validate(approval(fields), Catalog()).accepted()
    assert validate(json.dumps(document), Catalog()).accepted() == document


def branches(a, b, fork="[a, b]"):
    steps = f"{{id: f, kind: fork, next: {fork}}}, {{id: a, kind: task, {a}}}, {{id: b, kind: task, {b}}}"
    return report_on(steps + (", {id: out, kind: task}" if "out" in a else ""), "state: {x: 0}")


ADD, LEAVE = "set: {x: '${ state.x + 1 }'}", "next: {to: out, interrupt: true, set: {x: 1}}"


@pytest.mark.parametrize(
    ("a", "b", "fork", "path"),
    [
        ("set: {x: 1}", "set: {x: 2}", "[a, b]", "steps[2].set.x"),
        ("set: {x: 1}", ADD, "[a, b]", "steps[1].set.x"),
        (LEAVE, "set: {x: 2}", "[a, b]", "steps[2].set.x"),
        ("name: A", "name: B", "[{to: a, set: {x: 1}}, {to: b, set: {x: 2}}]", "steps[0].next[1].set.x"),
    ],
)
def test_two_branches_cannot_overwrite_one_key(a, b, fork, path):
    assert codes(branches(a, b, fork).errors) == [("shared_state", path)]


@pytest.mark.parametrize(("a", "b"), [(ADD, ADD), ("set: {x: 1}", "set: {y: 1}"), (LEAVE, LEAVE)])
def test_branches_may_share_a_key_if_no_value_can_be_lost(a, b):
    assert branches(a, b).errors == []


def test_the_last_step_of_each_racer_may_set_the_key():
    racers = ", ".join(f"{{id: {name}, kind: task, set: {{winner: {name}}}, next: j}}" for name in "ab")
    steps = f"{{id: f, kind: fork, next: [a, b]}}, {racers}, {{id: j, kind: join, mode: any}}"
    assert report_on(steps).errors == []
    assert codes(report_on(steps.replace("any", "all")).errors) == [("shared_state", "steps[2].set.winner")]
