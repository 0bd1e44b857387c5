import pytest

from tests.replay.support import AGENT
from tests.replay.test_export import execute

DRAFT = """
id: draft
input_schema: {required: [amount], properties: {amount: {type: number}}}
steps:
  - id: review
    kind: task
    title: Review ${ input.amount }
    outcomes: [approve, reject]
    form: {required: [note], properties: {note: {type: string}}}
    timeout: 2d
    on_timeout: late
    next: {to: pay, outcome: approve}
  - {id: pay, kind: call, tool: http.request, input: {url: SERVICE/pay}, set: {paid: "${ result.body }"}, next: hear}
  - {id: hear, kind: signal, signal: booked, key: k, next: file}
  - {id: file, kind: subworkflow, workflow: filing, set: {filed: "${ result }"}}
  - {id: late, kind: fail, code: late}
"""
APPROVE = {"do": "complete", "step": "review", "outcome": "approve", "data": {"note": "Fine."}}


@pytest.fixture
def body(service):
    draft = DRAFT.replace("SERVICE", service.url)
    return lambda *moves, **more: {"definition": draft, "input": {"amount": 5}, "moves": moves, **more}


def wanted(played):
    return [(each["kind"], each["step"]) for each in played["wanted"]]


def test_a_draft_is_stepped_through_to_its_end_and_nothing_is_called_or_stored(api, service, body):
    moves = [
        (APPROVE, [("call", "pay")]),
        ({"do": "fail", "step": "pay", "transient": True}, []),
        ({"do": "advance", "time": "2s"}, [("call", "pay")]),
        ({"do": "fail", "step": "pay"}, [("incident", "pay")]),
        ({"do": "retry"}, [("call", "pay")]),
        ({"do": "return", "step": "pay", "data": {"body": "P-1"}}, [("signal", "hear")]),
        ({"do": "signal", "name": "booked"}, [("child", "file")]),
        ({"do": "return", "step": "file", "data": 7}, []),
    ]
    assert api.post("/simulate", body())["wanted"][0]["about"]["title"] == "Review 5"
    for count, (_, expected) in enumerate(moves, 1):
        played = api.post("/simulate", body(*(move for move, _ in moves[:count])))
        assert wanted(played) == expected
    assert (played["path"], played["output"]) == (["review", "pay", "hear", "file"], {"paid": "P-1", "filed": 7})
    assert (played["diagram"].count("node completed"), played["diagram"].count("edge taken")) == (4, 3)
    assert (service.received, api.list("/runs"), api.list("/workflows")) == ([], [], [])
    execute(played["test"])


def test_the_clock_fires_a_timeout(api, body):
    start = {"now": "2030-01-01T00:00:00Z"}
    due = api.post("/simulate", body(**start))["next_timer"]
    played = api.post("/simulate", body({"do": "advance", "time": due}, **start))
    assert (due, played["now"], played["status"], played["error"]["code"]) == (
        "2030-01-03T00:00:00Z",
        due,
        "failed",
        "late",
    )


def test_a_model_is_played_by_hand(api):
    steps = [
        {
            "id": "ask",
            "kind": "agent",
            "agent": "a",
            "input": "Help.",
            "approval": {"roles": ["leads"]},
            "set": {"said": "${ result }"},
        }
    ]
    agent = AGENT | {"tools": {"act": AGENT["tools"]["act"] | {"tool": "http.request"}}}
    moves = [
        {"do": "return", "step": "ask", "tool": "act", "data": {"url": "/x"}},
        {"do": "complete", "outcome": "approve"},
        {"do": "return", "step": "ask", "data": {"status": 200}},
        {"do": "return", "step": "ask", "data": "Done."},
    ]
    played = api.post("/simulate", {"definition": {"id": "w", "agents": {"a": agent}, "steps": steps}, "moves": moves})
    assert played["output"] == {"said": "Done."}
    execute(played["test"])


@pytest.mark.parametrize(
    ("more", "code", "path"),
    [
        ({"definition": "id: x"}, "invalid_definition", "steps"),
        ({"input": {}}, "invalid_input", "input"),
        ({"moves": [APPROVE | {"data": {}}]}, "invalid_input", "moves[0].data"),
        ({"moves": [APPROVE, APPROVE]}, "invalid_input", "moves[1]"),
        ({"moves": [{"do": "return", "step": "pay"}]}, "invalid_input", "moves[0]"),
        ({"moves": [{"do": "advance", "time": "2001-01-01T00:00:00Z"}]}, "invalid_input", "moves[0]"),
        ({"moves": [{"do": "advance"}]}, "invalid_input", "moves[0]"),
    ],
)
def test_what_cannot_be_played_is_named(api, body, more, code, path):
    problem = api.send("POST", "/simulate", body() | more).json()
    assert (problem["code"], problem["errors"][0]["path"][: len(path)]) == (code, path)


def test_a_draft_that_never_rests_is_stopped(api):
    endless = "{id: w, max_loop_iterations: 100000, steps: [{id: spin, kind: assign, next: spin}]}"
    assert api.refusal("POST", "/simulate", {"definition": endless}) == (409, "too_long")


def test_a_clock_that_would_overflow_is_refused(api):
    call = {"id": "pay", "kind": "call", "tool": "http.request", "input": {"url": "http://127.0.0.1/"}}
    definition = {"id": "w", "steps": [{"id": "ask", "kind": "task", "next": "pay"}, call]}
    moves = [{"do": "advance", "time": "9999-12-31T23:59:59Z"}, {"do": "complete"}]
    assert api.refusal("POST", "/simulate", {"definition": definition, "moves": moves}) == (400, "invalid_input")


def test_without_a_name_a_task_under_four_eyes_is_completed_by_someone_new(api):
    draft = "id: two\nsteps: [{id: one, kind: task, next: two}, {id: two, kind: task, distinct_from: [one]}]"
    first, second = ({"do": "complete", "step": step} for step in ("one", "two"))
    assert api.post("/simulate", {"definition": draft, "moves": [first, second]})["status"] == "completed"
    assert (
        api.refusal("POST", "/simulate", {"definition": draft, "moves": [first, second | {"by": "tester"}]})[0] == 400
    )
