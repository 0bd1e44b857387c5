"""A keyed signal that expires unused stays on the overview until someone renews or dismisses it."""

from tests.support.bus import work

HEAR = "id: hear\nsteps: [{id: hear, kind: signal, signal: paid, key: '${ input.order }', set: {got: '${ result }'}}]"


def expired(api):
    keys = sorted(each["key"] for each in api.list("/signals?unresolved=true"))
    assert f"Expired signals</span><strong>{len(keys)}<" in api.pages().get("/admin/").text
    return keys


def test_an_expired_signal_is_renewed_or_dismissed(api, clock):
    sent = {key: api.post("/signals", {"name": "paid", "key": key, "payload": key})["id"] for key in "abcd"}
    api.output(api.run(HEAR, order="a"))
    assert (expired(api), api.refusal("POST", f"/signals/{sent['b']}/dismiss")) == ([], (409, "nothing_to_dismiss"))
    clock.advance("30d")
    api.post("/jobs/clean-up/run")
    late = api.run(HEAR, order="b")
    work()
    assert expired(api) == ["b", "c", "d"]
    api.post(f"/signals/{sent['b']}/renew")
    assert api.output(late) == {"got": "b"}
    assert api.refusal("POST", f"/signals/{sent['b']}/renew") == (409, "not_expired")
    api.post(f"/signals/{sent['c']}/dismiss", {"reason": "A test event"})
    assert (expired(api), api.new_tenant().post("/signals/dismiss")) == (["d"], {"dismissed": 0})
    assert (api.post("/signals/dismiss", {"name": "paid"}), expired(api)) == ({"dismissed": 1}, [])
