"""`POST /runs/batch` answers for each run as `POST /runs` would."""

from workflows.models import Run
from workflows.runtime import commit, start

CLAIM = """
id: claim
input_schema: {type: object, properties: {claim: {type: string}}, required: [claim]}
business_reference: {key: "${ input.claim }", unique: true}
steps: [{id: review, kind: task}]
"""


def claim(name, key=None, **more):
    return {"workflow": "claim", "input": {"claim": name}, "idempotency_key": key, **more}


def answers(api, *runs):
    return api.post("/runs/batch", {"runs": list(runs)})["results"]


def outcomes(results):
    return [each["error"]["code"] if each["error"] else each["created"] for each in results]


def test_each_run_is_answered_in_order_and_a_refusal_affects_no_other(api):
    api.publish(CLAIM)
    results = answers(
        api,
        claim("A", "a"),
        claim("A", "a"),
        claim("B", "a"),
        claim("A", "other"),
        claim(7),
        claim("C", workflow="nothing"),
        claim("C", colour="red"),
        None,
        claim("C", ""),
        claim("C", project="nowhere"),
        claim("D"),
    )
    assert outcomes(results) == [
        *(True, False, "idempotency_conflict", "duplicate_business_key", "invalid_input", "not_published"),
        *("invalid_input", "invalid_input", "invalid_input", "invalid_input", True),
    ]
    assert (results[1]["id"], results[1]["status"]) == (results[0]["id"], "waiting")
    assert (results[6]["error"]["status"], results[6]["error"]["errors"][0]["path"]) == (400, "colour")
    assert sorted(Run.objects.of(api.tenant).values_list("business_key", flat=True)) == ["A", "D"]


def test_a_batch_can_be_sent_again_and_shares_its_keys_with_single_starts(api):
    api.publish(CLAIM)
    single = api.post("/runs", {"workflow": "claim", "input": {"claim": "0"}}, headers={"Idempotency-Key": "0"})
    runs = [claim(str(number), str(number)) for number in range(20)]
    runs += [claim("20", "20"), claim("20", "20"), claim("20", "21")]
    first, again = answers(api, *runs), answers(api, *runs)
    assert outcomes(first) == [False, *[True] * 20, False, "duplicate_business_key"]
    assert outcomes(again) == [*[False] * 22, "duplicate_business_key"]
    assert [each["id"] for each in first] == [each["id"] for each in again]
    assert (first[0]["id"], len(api.list("/tasks"))) == (single["id"], 21)


def test_a_long_batch_is_written_in_parts_that_honour_each_others_keys(api, monkeypatch):
    api.run(CLAIM, claim="first")
    sizes, write = [], commit._write_group
    monkeypatch.setattr(commit, "_write_group", lambda changes: sizes.append(len(changes)) or write(changes))
    monkeypatch.setattr(start, "_MOST_AT_ONCE", 2)
    results = answers(api, claim("A", "a"), claim("B", "b"), claim("A", "a"), claim("B", "c"), claim("C", "d"))
    assert (outcomes(results), sizes) == ([True, True, False, "duplicate_business_key", True], [2, 2, 1])


def test_a_key_for_the_whole_request_repeats_its_reply(api):
    api.publish(CLAIM)
    body, key = {"runs": [claim("A"), claim("A"), claim("B")]}, {"Idempotency-Key": "all"}
    first = api.post("/runs/batch", body, headers=key)
    assert outcomes(first["results"]) == [True, "duplicate_business_key", True]
    assert api.post("/runs/batch", body, headers=key) == first


def test_more_than_500_runs_are_refused_whole(api):
    api.publish(CLAIM)
    assert api.refusal("POST", "/runs/batch", {"runs": [claim(str(n)) for n in range(501)]}) == (400, "invalid_input")
    assert not Run.objects.of(api.tenant).exists()
