import pytest

from tests.support.bus import work

ORDER = """
id: order
business_reference: {key: "${ input.id }", unique: true}
state: {rounds: 0}
steps:
  - {id: charge, kind: call, tool: http.request, input: {url: SERVICE/charge}, set: {paid: true}, next: check}
  - id: check
    kind: task
    outcomes: [again, ship, lose]
    set: {rounds: "${ state.rounds + 1 }"}
    next: [{to: check, outcome: again}, {to: ship, outcome: ship}, lost]
  - {id: ship, kind: task, distinct_from: [check], set: {shipped: true}}
  - {id: lost, kind: fail}
"""


@pytest.fixture
def failed(api):
    run = api.run(ORDER, id="O-1")
    work()
    api.finish(run, "check", "again")
    api.finish(run, "check", "lose")
    return run


def restart(api, run, headers=None, **body):
    return api.post(f"/runs/{run}/restart", {"reason": "It was found.", **body}, headers)


def test_a_new_run_begins_at_the_step_with_the_state_that_the_old_one_had_there_and_replays(api, service, failed):
    operator = api.member("oda", access="operator")
    new = restart(operator, failed, step="check")

    assert (new["restarted_from"], new["state"], new["input"]) == (failed, {"rounds": 1, "paid": True}, {"id": "O-1"})
    assert (new["business_reference"]["key"], new["started_by"]) == ("O-1", api.name)
    first = api.list(f"/runs/{new['id']}/events")[0]
    assert (first["actor"], first["data"]["restart"]["reason"]) == (operator.name, "It was found.")
    assert (api.get(f"/runs/{failed}")["status"], api.list("/audit")[0]["action"]) == ("failed", "run.restarted")
    api.finish(new["id"], "check", "ship")
    operator.finish(new["id"], "ship")
    assert (api.output(new["id"]), service.paths()) == ({"rounds": 2, "paid": True, "shipped": True}, ["/charge"])
    assert api.post("/workflows/order/versions/1/preview")["unchanged"] == 1
    api.post("/workflows", "name: Orders" + ORDER)
    assert api.post("/workflows/order/versions/2/preview")["unchanged"] == 1


def test_an_earlier_round_other_state_and_another_version_can_be_chosen(api, failed):
    api.publish(ORDER.replace("check", "inspect"))
    path = f"/runs/{failed}/restart"
    assert api.refusal("POST", path, {"step": "check", "version": 2}) == (409, "cannot_migrate")
    new = restart(api, failed, step="check", iteration=1, version=2, steps={"check": "inspect"}, state={"paid": False})
    assert (new["version"], new["state"], new["waiting_on"][0]["step"]) == (2, {"rounds": 0, "paid": False}, "inspect")


def test_a_restarted_run_is_restarted_on_another_version_with_its_own_state(api, failed):
    second = restart(api, failed, step="check")["id"]
    api.post(f"/runs/{second}/cancel")
    api.publish("name: Orders" + ORDER)
    assert restart(api, second, step="check", version=2)["state"] == {"rounds": 1, "paid": True}


@pytest.mark.parametrize(("iteration", "now"), [(1, [{"n": 11}]), (2, [])])
def test_a_restart_at_the_first_step_is_previewed_with_the_new_initial_state_only_if_it_had_the_old(
    api, iteration, now
):
    loop = """
id: w
state: {n: 0}
steps:
  - {id: ask, kind: task, outcomes: [again, done], set: {n: "${ state.n + 1 }"}, next: [{to: ask, outcome: again}, end]}
  - {id: end, kind: end}
"""
    run = api.run(loop)
    api.finish(run, "ask", "again")
    api.post(f"/runs/{run}/cancel")
    api.finish(restart(api, run, step="ask", iteration=iteration)["id"], "ask")
    api.post("/workflows", loop.replace("n: 0", "n: 10"))
    assert [case["now"] for case in api.post("/workflows/w/versions/2/preview")["changed"]] == now


def test_whoever_completed_a_step_of_the_old_run_stays_barred_by_four_eyes(api):
    run, ann = api.run(ORDER, id="O-1"), api.member("ann")
    work()
    ann.finish(run, "check", "ship")
    api.post(f"/runs/{run}/cancel")
    new = restart(api, run, step="ship")["id"]
    assert (ann.open_tasks(new), len(api.open_tasks(new))) == ([], 1)


def test_inside_a_fork_the_branches_that_were_live_begin_again_and_an_arrival_still_counts(api):
    steps = """
    id: w
    steps:
      - {id: split, kind: fork, next: [quick, slow, first]}
      - {id: quick, kind: assign, next: meet}
      - {id: slow, kind: task, next: meet}
      - {id: first, kind: task, next: second}
      - {id: second, kind: task, next: meet}
      - {id: meet, kind: join}
    """
    run = api.run(steps)
    api.finish(run, "first")
    api.publish(steps.replace("slow", "long"))
    api.post(f"/runs/{run}/migrate", {"steps": {"slow": "long"}})
    api.post(f"/runs/{run}/terminate")
    new = restart(api, run, step="second")["id"]
    api.finish(new, "second")
    api.finish(new, "long")
    assert [step["step"] for step in api.list(f"/runs/{new}/steps")] == ["second", "long", "meet"]


def test_what_cannot_be_restarted_is_refused_and_a_repeat_starts_one_run(api, failed):
    path = f"/runs/{failed}/restart"
    for body in ({"step": "ship"}, {"step": "check", "iteration": 3}, {"step": "check", "steps": {"a": "b"}}):
        assert api.refusal("POST", path, body) == (400, "invalid_input")
    assert api.member("vic", access="viewer").refusal("POST", path, {"step": "check"}) == (403, "forbidden")
    assert api.new_tenant().refusal("POST", path, {"step": "check"}) == (404, "not_found")
    new, again = (restart(api, failed, {"Idempotency-Key": "k"}, step="check")["id"] for _ in range(2))
    assert (again, len(api.list("/runs"))) == (new, 2)
    assert api.refusal("POST", path, {"step": "check"}) == (409, "duplicate_business_key")
    assert api.refusal("POST", f"/runs/{new}/restart", {"step": "check"}) == (409, "run_open")
