from tests.support.bus import work
from tests.tasks_inbox.helpers import ASSESSMENT, events, ids, one_task, start, try_to

SOUND = {"amount": 5, "covered": True}


def test_the_outcome_and_both_forms_are_checked_at_once(api, ann):
    task = api.task(api.run(ASSESSMENT, claim="C"), "assess")

    def faults(**body):
        reply = ann.send("POST", f"/tasks/{task}/complete", body)
        assert (reply.status_code, reply.json()["code"]) == (400, "invalid_input")
        return [error["path"] for error in reply.json()["errors"]]

    assert faults(data=SOUND) == faults(outcome="aprove", data=SOUND) == ["outcome"]
    assert faults(outcome="reject", data={**SOUND, "amount": 0}) == ["data.amount", "data.reason"]
    assert faults(outcome="approve", data=[]) == ["data"]
    assert faults(outcome="approve", data={**SOUND, "note": "\0"}) == ["data.note"]
    assert events(api, task) == [("created", None)]


def test_the_result_reaches_the_run_unchanged(api, ann):
    form = {"type": "object", "properties": {"rate": {"type": "number"}, "kind": {"default": "plain"}}}
    run = start(api, {"id": "ask", "kind": "task", "form": form, "set": {"result": "${ result }"}})
    data = {"rate": 2, "policy": 1234567890123456789, "large": 1e22, "text": " ${ 1 + 1 } ", "none": None}
    shown = ann.post(f"/tasks/{api.task(run, 'ask')}/complete", {"data": data})
    stored = {**data, "kind": "plain"}
    assert api.output(run)["result"] == {
        "outcome": "done",
        "data": stored,
        "completed_by": ann.name,
        "on_behalf_of": None,
    }
    assert (shown["data"], type(shown["data"]["rate"]), type(shown["data"]["large"])) == (stored, float, float)


def test_only_the_same_request_by_the_same_person_can_be_repeated(api, ann, bob):
    task = api.task(api.run(ASSESSMENT, claim="C"), "assess")
    request = {"outcome": "approve", "data": {**SOUND, "flag": 1}}
    first = ann.post(f"/tasks/{task}/complete", request)
    assert ann.post(f"/tasks/{task}/complete", request) == first
    for other in ({"outcome": "maybe"}, {"data": SOUND}, {"data": {**SOUND, "flag": True}}):
        assert try_to(ann, "complete", task, **request | other) == (409, "task_closed")
    assert try_to(ann, "assign", task) == try_to(api, "release", task) == (409, "task_closed")
    told = bob.send("POST", f"/tasks/{task}/complete", request).json()
    assert (told["code"], f"by {ann.name} at {first['ended_at']}" in told["detail"]) == ("task_closed", True)
    assert events(api, task) == [("created", None), ("completed", ann.name)]


def test_next_tasks_show_their_content_only_to_those_who_may_see_them(api, ann):
    run = start(
        api,
        {"id": "ask", "kind": "task", "next": "split"},
        {"id": "split", "kind": "fork", "next": ["ours", "theirs"]},
        {"id": "ours", "kind": "task", "payload": "plain"},
        {"id": "theirs", "kind": "task", "payload": "medical", "roles": ["doctors"]},
    )
    following = ann.finish(run, "ask")["next_tasks"]
    assert {task["step"]: task.get("payload") for task in following} == {"ours": "plain", "theirs": None}


def test_whoever_has_worked_a_task_still_sees_it(api, ann):
    task = one_task(api, roles=["claims"])
    ann.post(f"/tasks/{task}/complete")
    api.patch(f"/members/{ann.name}", {"roles": []})
    assert ids(ann) == [task]


def test_a_cancel_withdraws_the_task_and_names_the_operator(api, ann):
    task = one_task(api)
    api.post(f"/runs/{api.get(f'/tasks/{task}')['run']}/cancel")
    told = ann.send("POST", f"/tasks/{task}/complete", {}).json()
    assert (told["code"], f"withdrawn by {api.name} at" in told["detail"]) == ("task_closed", True)


def test_a_completion_during_a_pause_is_kept(api, ann):
    run = start(api, {"id": "ask", "kind": "task", "next": "then"}, {"id": "then", "kind": "task"})
    api.post(f"/runs/{run}/pause")
    assert ann.finish(run, "ask")["next_tasks"] == []
    api.post(f"/runs/{run}/resume")
    assert [task["step"] for task in api.open_tasks(run)] == ["then"]


def test_an_approval_shows_the_exact_input_which_is_then_sent(api, ann, service):
    request = {"method": "POST", "url": "SERVICE/pay", "json": {"to_account": "DE-1", "amount": 1234.5}}
    call = {"id": "pay", "kind": "call", "tool": "http.request", "input": request}
    run = start(api, {**call, "approval": {"roles": ["claims"]}})
    explained = start(api, {**call, "approval": {"roles": ["claims"], "payload": {"why": "Refund"}}})
    exact = {**request, "url": f"{service.url}/pay"}
    (task,), (other,) = ann.open_tasks(run), ann.open_tasks(explained)
    assert (task["payload"], other["payload"]) == (exact, {"why": "Refund"})
    assert task["approves"] == other["approves"] == {"tool": "http.request", "connection": None, "input": exact}
    page = ann.pages().get(f"/inbox/tasks/{other['id']}/").text
    assert all(text in page for text in ("Refund", "<dt>to_account</dt>", ">1234.5<"))
    work()
    assert service.received == []
    ann.finish(run, "pay", "approve")
    ann.finish(explained, "pay", "reject")
    assert (api.settled(run)["status"], api.settled(explained)["error"]["code"]) == ("completed", "rejected")
    assert [sent.json for sent in service.received] == [request["json"]]
