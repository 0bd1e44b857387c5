import pytest
from playwright.sync_api import expect

from tests.support.bus import work
from tests.support.service import Answer
from tests.support.waiting import eventually

pytestmark = pytest.mark.browser

ORDER = """
id: order
steps:
  - {id: charge, name: Charge the card, kind: call, tool: http.request, input: {method: POST, url: SERVICE/charge},
     compensation: refund, next: ship}
  - {id: ship, kind: task}
  - {id: refund, kind: call, tool: http.request,
     input: {method: POST, url: SERVICE/refund, json: {charge: "${ original.result.body.id }"}}}
"""


def follow(page, role, name):
    with page.expect_navigation():
        page.get_by_role(role, name=name, exact=True).first.click()


def test_an_operator_settles_one_charge_in_doubt_and_then_the_rest(api, service, site, visit, shot):
    service.answer("/charge", *[Answer(500)] * 3)
    run, *others = api.run(ORDER), api.start("order"), api.start("order")
    work()
    page = visit(f"{site.url}/admin/workflows/run/{run}/change/", api.member("oda", access="operator").name)
    shot(page, "doubt-halted")
    for each in (run, *others):
        api.post(f"/runs/{each}/cancel")
    page.reload()
    expect(page.get_by_role("link", name="Retry", exact=True)).to_have_count(0)
    shot(page, "doubt-cancelled")
    follow(page, "link", "It happened")
    expect(page.locator("form.sw-form")).to_contain_text(service.received[0].headers["Idempotency-Key"])
    page.get_by_label("Reason").fill("It is on the statement.")
    follow(page, "button", "It happened")
    expect(page.get_by_role("alert")).to_contain_text("refund")
    shot(page, "doubt-form")
    page.get_by_label("Result").fill('{"body": {"id": "ch_1"}}')
    follow(page, "button", "It happened")
    assert api.settled(run)["status"] == "cancelled"
    assert [request.json for request in service.requests("/refund")] == [{"charge": "ch_1"}]

    page.goto(f"{site.url}/admin/workflows/incident/")
    shot(page, "doubt-groups")
    follow(page, "link", "Settle all 2")
    shot(page, "doubt-bulk")
    follow(page, "link", "Did not happen")
    page.get_by_label("Reason").fill("The others are not.")
    with page.expect_navigation():
        page.locator("button.sw-danger").click()
    eventually(lambda: {api.settled(each)["status"] for each in others} == {"cancelled"})
    assert len(service.requests("/refund")) == 1


def test_a_restart_asks_before_it_charges_again(api, service, site, visit, shot):
    run = api.run(ORDER)
    work()
    api.post(f"/runs/{run}/terminate")
    page = visit(f"{site.url}/admin/workflows/run/{run}/restart/", api.member("oda", access="operator").name)
    page.get_by_label("From the step").select_option("charge:1")
    page.get_by_label("Reason").fill("The first charge was reversed by the bank.")
    follow(page, "button", "Restart")
    shot(page, "restart-repeats")
    assert len(api.list("/runs")) == 1
    page.get_by_label("Charge the card").check()
    follow(page, "button", "Restart")
    assert len(api.list("/runs")) == 2
