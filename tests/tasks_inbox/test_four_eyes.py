from django.contrib.auth.models import User

from tests.tasks_inbox.helpers import BOTH_AT_ONCE, away, ids, one_task, start, try_to

BARRED = (403, "not_eligible")


def test_the_starter_and_named_people_are_barred_even_as_superusers(api, ann, bob):
    User.objects.filter(username=api.name).update(is_superuser=True)
    task = one_task(api, exclude_starter=True)
    assert try_to(api, "complete", task) == try_to(api, "assign", task) == BARRED
    assert try_to(api, "assign", task, user=api.name) == (400, "not_eligible")
    task = one_task(api, exclude=[ann.name])
    assert (task in ids(ann), try_to(ann, "complete", task)[0], try_to(bob, "complete", task)) == (False, 404, 200)


def test_a_task_that_was_claimed_earlier_is_still_barred_and_operators_are_told(api, ann, bob):
    run = start(api, *BOTH_AT_ONCE)
    second = ann.post(f"/tasks/{api.task(run, 'second')}/assign")["id"]
    ann.finish(run, "first")
    assert try_to(ann, "complete", second) == BARRED
    assert ids(api, "?unworkable=true") == [second]
    assert try_to(ann, "release", second) == try_to(bob, "complete", second) == 200


def test_another_run_does_not_count(api, ann):
    ann.finish(start(api, *BOTH_AT_ONCE), "first")
    assert ann.finish(api.start("flow"), "second")["completed_by"] == ann.name


def test_each_person_has_one_vote_and_two_of_three_decide(api, ann, bob):
    each = {"items": [1, 2, 3], "until": "size(results.filter(r, r.outcome == 'yes')) >= 2"}
    vote = {"id": "vote", "kind": "task", "outcomes": ["yes", "no"], "each": each, "distinct_from": ["vote"]}
    run = start(api, vote)
    ann.finish(run, "vote", "yes")
    assert ann.open_tasks(run) == []
    assert try_to(ann, "complete", api.task(run, "vote"), outcome="yes")[0] == 404
    bob.finish(run, "vote", "yes")
    assert api.settled(run)["status"] == "completed"
    assert sorted(task["status"] for task in api.list("/tasks")) == ["completed", "completed", "withdrawn"]


def test_acting_for_someone_bars_both_people_afterwards(api, ann, bob):
    away(ann, ann, bob)
    first = {"id": "first", "kind": "task", "assignee": ann.name, "next": "second"}
    run = start(api, first, BOTH_AT_ONCE[2])
    bob.finish(run, "first")
    second = api.task(run, "second")
    assert [try_to(person, "complete", second) for person in (ann, bob, api)] == [(404, "not_found")] * 2 + [200]


def test_a_substitute_is_barred_if_either_person_is(api, ann):
    boss = api.member("boss", access="admin")
    away(api, ann, boss)
    for done_by in (ann, boss):
        run = start(api, *BOTH_AT_ONCE)
        second = ann.post(f"/tasks/{api.task(run, 'second')}/assign")["id"]
        done_by.finish(run, "first")
        assert try_to(boss, "complete", second) == BARRED
