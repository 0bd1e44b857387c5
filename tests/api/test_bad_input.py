import json

import pytest

from tests.support.api import Api

ECHO = """
id: echo
input_schema: {properties: {value: {}, amount: {type: number}}}
steps:
  - {id: send, kind: call, tool: http.request, input: {method: POST, url: SERVICE/echo, json: ["${ input.value }"]},
     set: {direct: "${ input.value }", echoed: "${ result.body[0] }"}}
"""


def start_with(api, value):
    return api.send("POST", "/runs", b'{"workflow": "echo", "input": {"value": ' + value + b"}}")


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (rb'"a\u0000b"', "NUL"),
        (rb'{"a\u0000": 1}', "NUL"),
        (rb'["\ud800"]', "surrogate"),
        (b"NaN", "NaN"),
        (b"-Infinity", "infinities"),
        (b"1e999", "infinities"),
        (b"9223372036854775808", "64 bits"),
        (b"9" * 5000, "64 bits"),
        (b"[" * 70 + b"]" * 70, "STEPWELL_MAX_JSON_DEPTH"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_data_that_cannot_be_kept_exactly_is_refused_by_path_and_stores_nothing(api, value, cause):
    api.publish(ECHO)
    reply = start_with(api, value)
    (error,) = reply.json()["errors"]
    assert (reply.status_code, reply.json()["code"], error["path"][:11]) == (400, "invalid_input", "input.value")
    assert cause in error["message"]
    assert api.list("/runs") == []


@pytest.mark.parametrize(
    "value", ['"Infinity Ltd"', "1234567890123456789", "1e+22", "-9223372036854775808", '"${ 1 + 1 }"', '"😀"']
)
def test_awkward_values_pass_unchanged_through_storage_expressions_a_service_and_the_portal(api, value):
    api.publish(ECHO)
    run = start_with(api, value.encode()).json()["id"]
    assert [json.dumps(kept, ensure_ascii=False) for kept in api.output(run).values()] == [value, value]
    assert (
        f"direct&quot;: {value.replace(chr(34), '&quot;')}"
        in api.pages().get(f"/admin/workflows/run/{run}/change/").text
    )


@pytest.mark.parametrize(
    ("body", "path"),
    [
        (b"{", ""),
        (b"\xff\xfe\xfd", ""),
        (b"[" * 100_000, ""),
        (b"[]", ""),
        (b"null", ""),
        ({}, "workflow"),
        ({"workflow": "echo", "inputs": {}}, "inputs"),
        ({"workflow": "echo", "input": []}, "input"),
        ({"workflow": "echo", "input": {"amount": "ten"}}, "input.amount"),
        ({"workflow": "echo", "version": 2**40}, "version"),
        ({"workflow": "echo", "project": "none"}, "project"),
        ({"workflow": "echo", "business_key": "k" * 300}, "business_key"),
        ({"workflow": "echo", "start_at": "2030-01-01T09:00"}, "start_at"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_start_names_its_field(api, body, path):
    api.publish(ECHO)
    reply = api.send("POST", "/runs", body)
    assert (reply.status_code, [error["path"] for error in reply.json()["errors"]]) == (400, [path])
    assert api.list("/runs") == []


def test_an_oversized_request_or_definition_names_its_limit(api):
    for path, size, setting in (
        ("/runs", 4 << 20, "STEPWELL_MAX_DATA_BYTES"),
        ("/workflows", 1 << 20, "MAX_DEFINITION_BYTES"),
    ):
        reply = api.send("POST", path, b" " * (size + 1))
        assert (reply.status_code, reply.json()["code"], setting in reply.json()["detail"]) == (413, "too_large", True)


@pytest.mark.parametrize(
    "definition", [b"", b"\0", b"\xff", b"id: a\nsteps: [{id: b, kind: assign, next: c}]", b'{"id": "\\u0000"}']
)
def test_an_invalid_definition_is_refused_with_its_place_and_stores_nothing(api, definition):
    reply = api.send("POST", "/workflows", definition)
    assert (reply.status_code, reply.json()["code"]) == (400, "invalid_definition")
    assert all(error["line"] and error["column"] for error in reply.json()["errors"])
    assert (api.post("/validate", definition)["errors"], api.list("/workflows")) == (reply.json()["errors"], [])


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/runs?status=sleeping", 400),
        ("/runs?parent=nonsense", 400),
        ("/runs?version=1e99", 400),
        ("/runs?created_after=yesterday", 400),
        ("/runs?limit=0", 400),
        ("/runs?cursor=nonsense", 400),
        ("/runs?cursor=cD1ub25zZW5zZQ==", 400),
        ("/projects?cursor=cD0A", 400),
        ("/runs?part.a=%00", 400),
        ("/workflows/%00", 400),
        ("/runs/nonsense", 404),
        ("/runs/nonsense/steps", 404),
        ("/nothing", 404),
    ],
)
def test_a_bad_address_is_a_problem_document(api, address, status):
    assert api.refusal("GET", address)[0] == status
    assert ("errors" in api.send("GET", address).json()) == (status == 400)


@pytest.mark.parametrize("token", ["", "wrong", "é", "a b"])
def test_a_bad_token_is_a_401(clock, token):
    assert Api(token, "", "").refusal("GET", "/runs") == (401, "unauthenticated")
