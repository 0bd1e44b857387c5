import json

import pytest
from django.db import IntegrityError

from tests.support.api import Api
from workflows.models import AuditEntry, Token

WAIT = "id: wait\nsteps: [{id: hear, kind: signal, signal: go}]"
LEVELS = ["member", "viewer", "operator", "author", "admin"]
NEEDS = {
    ("GET", "/runs"): "viewer",
    ("GET", "/members"): "viewer",
    ("GET", "/connections"): "viewer",
    ("POST", "/validate"): "viewer",
    ("POST", "/runs"): "operator",
    ("POST", "/signals"): "operator",
    ("POST", "/runs/x/cancel"): "operator",
    ("POST", "/incidents/x/retry"): "operator",
    ("POST", "/workflows"): "author",
    ("POST", "/workflows/x/publish"): "author",
    ("POST", "/members"): "admin",
    ("POST", "/tokens"): "admin",
    ("POST", "/projects"): "admin",
    ("POST", "/connections"): "admin",
}


@pytest.mark.parametrize("level", LEVELS)
def test_each_level_includes_the_ones_before_it(api, level):
    member = api.member("someone", access=level)
    refused = {request for request in NEEDS if member.send(*request).status_code == 403}
    assert refused == {request for request, needed in NEEDS.items() if LEVELS.index(needed) > LEVELS.index(level)}


def test_another_tenants_objects_are_not_found(api):
    run = api.run("id: broken\nsteps: [{id: done, kind: end, output: '${ input.missing }'}]")
    incident, (token,), other = api.incident(run)["id"], api.list("/tokens"), api.new_tenant()
    reads = [f"/runs/{run}/{part}" for part in ("", "steps", "events", "snapshot", "compensations", "diagram.svg")]
    reads += [f"/incidents/{incident}", "/workflows/broken", "/workflows/broken/versions/1", f"/members/{api.name}"]
    writes = [f"/runs/{run}/cancel", f"/incidents/{incident}/retry", "/workflows/broken/publish"]
    requests = [("GET", path) for path in reads] + [("POST", path) for path in writes]
    requests += [("POST", f"/runs/{run}/signals", {"name": "go"}), ("DELETE", f"/tokens/{token['id']}")]
    assert {other.refusal(*request) for request in requests} == {(404, "not_found")}
    assert [other.list(path) for path in ("/runs", "/incidents", "/workflows", "/signals")] == [[]] * 4
    assert other.refusal("POST", "/runs", {"workflow": "broken"}) == (409, "not_published")
    assert other.refusal("POST", "/tokens", {"username": api.name}) == (400, "invalid_input")


def test_only_a_superuser_creates_tenants_or_adds_an_existing_user(api):
    assert api.refusal("POST", "/tenants", {"id": "mine", "admin": "me"}) == (403, "forbidden")
    assert api.new_tenant().refusal("POST", "/members", {"username": api.name}) == (409, "username_taken")
    assert Api.superuser().post("/members", {"username": api.name, "existing": True})["access"] == "member"
    assert Api.superuser().refusal("POST", "/tenants", {"id": api.tenant, "admin": "x"}) == (409, "tenant_exists")
    assert api.refusal("PATCH", f"/members/{api.name}", {"password": "mine now"}) == (403, "forbidden")


def test_a_tenants_admin_cannot_become_the_superuser(clock):
    deputy = Api.superuser().member("deputy", access="admin")
    assert deputy.refusal("POST", "/tokens", {"username": "admin"}) == (403, "forbidden")
    assert deputy.refusal("PATCH", "/members/admin", {"password": "mine now"}) == (403, "forbidden")


def test_the_last_admin_stays(api):
    assert api.refusal("PATCH", f"/members/{api.name}", {"access": "viewer"}) == (409, "last_admin")


def test_a_token_is_shown_once_and_stored_as_a_digest(api):
    secret = api.post("/tokens", {"name": "ci"})["token"]
    stored = json.dumps([list(Token.objects.values()), api.list("/tokens"), api.list("/audit")], default=str)
    assert secret not in stored


def test_a_token_stops_working_when_it_expires_is_revoked_or_its_member_leaves(api, clock):
    clock.set("2030-01-01T00:00:00Z")
    leaver = api.member("leaver", access="viewer")
    expiring, revoked = api.post("/tokens", {"expires_at": "2030-01-02T00:00:00Z"}), api.post("/tokens")
    callers = [leaver, *(Api(token["token"], "", "") for token in (expiring, revoked))]
    assert [caller.send("GET", "/runs").status_code for caller in callers] == [200] * 3
    clock.advance("1d")
    assert api.send("DELETE", f"/tokens/{revoked['id']}").status_code == 204
    api.patch(f"/members/{leaver.name}", {"active": False})
    assert [caller.send("GET", "/runs").status_code for caller in callers] == [401] * 3


def test_scopes_narrow_a_token_and_it_cannot_widen_them(api):
    api.publish(WAIT)
    scoped = Api(api.post("/tokens", {"scopes": ["runs:write", "tokens:write"]})["token"], "", "")
    assert scoped.get(f"/runs/{scoped.start('wait')}")["status"] == "waiting"
    assert scoped.refusal("GET", "/workflows") == scoped.refusal("POST", "/tokens") == (403, "forbidden")
    assert scoped.post("/tokens", {"scopes": ["runs:read"]})["scopes"] == ["runs:read"]


def test_an_operators_reason_is_in_the_history_and_the_audit_log_which_cannot_be_changed(api):
    run = api.run(WAIT)
    api.post(f"/runs/{run}/cancel", {"reason": "the customer called"})
    (event,) = (event for event in api.list(f"/runs/{run}/events") if "reason" in event["data"])
    assert (event["actor"], event["data"]) == (api.name, {"reason": "the customer called"})
    assert api.list("/audit?action=run.cancel_requested")[0]["data"] == event["data"]
    with pytest.raises(IntegrityError, match="append-only"):
        AuditEntry.objects.of(api.tenant).update(actor="someone else")
