"""Each race is forced: the first request holds its transaction open until the second waits for it."""

import pytest
from django.db import transaction

from tasks_inbox.tasks.locking import lock_run
from tests.support.bus import work
from tests.support.waiting import in_thread, until_blocked
from tests.tasks_inbox.helpers import BOTH_AT_ONCE, events, one_task, start, try_to


def race(first, second):
    with transaction.atomic():
        won = first()
        lost = in_thread(second)
        until_blocked()
    return won, lost.result(60)


def test_of_two_approvers_the_loser_is_told_who_acted_and_when(api, ann, bob):
    address = f"/tasks/{one_task(api)}/complete"
    won, lost = race(lambda: ann.post(address), lambda: bob.send("POST", address))
    assert (lost.status_code, lost.json()["code"]) == (409, "task_closed")
    assert f"completed by {ann.name} at {won['ended_at']}" in lost.json()["detail"]


def test_a_double_click_completes_once(api, ann):
    task = one_task(api)
    assert race(*[lambda: try_to(ann, "complete", task)] * 2) == (200, 200)
    assert events(api, task) == [("created", None), ("completed", ann.name)]


def test_a_double_click_on_the_page_completes_and_comments_once(api, ann):
    task, pages = one_task(api), ann.pages()
    first, second = ann.pages(), ann.pages()
    sent = (f"/inbox/tasks/{task}/", {"with_form": "", "outcome": "done", "comment": "Checked"})
    replies = race(lambda: first.post(*sent), lambda: second.post(*sent))
    assert [reply.status_code for reply in replies] == [302, 302]
    assert [what for what, _ in events(api, task)] == ["created", "commented", "completed"]
    assert "What you had typed" not in pages.get(sent[0]).text


def test_of_two_claims_one_wins(api, ann, bob):
    task = one_task(api)
    assert race(lambda: try_to(ann, "assign", task), lambda: try_to(bob, "assign", task)) == (
        200,
        (409, "task_assigned"),
    )


def test_an_approval_that_beats_its_deadline_stands(api, ann, clock):
    run = start(api, {"id": "ask", "kind": "task", "timeout": "1h"})
    clock.advance("2h")
    with transaction.atomic():
        lock_run(api.tenant, run)
        timer = in_thread(work)
        until_blocked()
        ann.finish(run, "ask")
    assert (timer.result(60), api.settled(run)["status"]) == (1, "completed")


def test_an_approval_that_loses_to_a_withdrawal_is_told_so(api, ann):
    run = start(api, {"id": "ask", "kind": "task"})
    address = f"/tasks/{api.task(run, 'ask')}/complete"
    _, lost = race(lambda: api.post(f"/runs/{run}/cancel"), lambda: ann.send("POST", address))
    assert (lost.status_code, f"withdrawn by {api.name}" in lost.json()["detail"]) == (409, True)


def test_one_person_cannot_be_both_pairs_of_eyes_by_being_quick(api, ann):
    run = start(api, *BOTH_AT_ONCE)
    first, second = api.task(run, "first"), api.task(run, "second")
    assert race(lambda: try_to(ann, "complete", first), lambda: try_to(ann, "complete", second)) == (
        200,
        (404, "not_found"),
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_task_never_stays_with_someone_who_is_deactivated_in_that_moment(api, ann, order):
    task = one_task(api)
    requests = [
        lambda: try_to(api, "assign", task, user=ann.name),
        lambda: api.patch(f"/members/{ann.name}", {"active": False}),
    ]
    race(*requests[::order])
    assert api.get(f"/tasks/{task}")["assignee"] is None


def test_a_task_that_opens_for_someone_who_is_being_deactivated_returns_to_the_pool(api, ann):
    api.publish({"id": "named", "steps": [{"id": "ask", "kind": "task", "assignee": ann.name}]})
    run, _ = race(lambda: api.start("named"), lambda: api.patch(f"/members/{ann.name}", {"active": False}))
    assert [(task["status"], task["assignee"]) for task in api.open_tasks(run)] == [("open", None)]


def test_another_decision_from_a_second_tab_is_refused(api, ann):
    run = api.run("id: decide\nsteps: [{id: ask, kind: task, outcomes: [approve, reject]}]")
    address, pages = f"/inbox/tasks/{api.task(run, 'ask')}/", ann.pages()
    replies = [pages.post(address, {"outcome": outcome}, follow=True).text for outcome in ("approve", "reject")]
    assert ["your change was not made" in reply for reply in replies] == [False, True]
