"""A member's request, a question to a colleague, and a guest's link, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_inbox import PHONE, faults, follow, press, site  # noqa: F401
from tests.tasks_inbox.helpers import one_task

pytestmark = pytest.mark.browser

TRIP = """
id: trip
name: Travel expenses
description: For what you paid yourself on a business trip.
startable_by: [staff]
input_schema:
  type: object
  required: [costs]
  properties:
    costs:
      type: array
      items: {type: object, title: Cost, required: [amount], properties: {amount: {type: number}}}
    receipt: {type: object, format: file}
steps:
  - {id: approve, kind: task, name: Approval, title: Approve a trip, roles: [leads], exclude_starter: true}
"""


def test_a_request_is_made_discussed_put_aside_and_withdrawn(api, site, visit, shot):  # noqa: F811
    def check(page, name):
        for size, viewport in (("phone", PHONE["viewport"]), ("desk", page.viewport_size)):
            page.set_viewport_size(viewport)
            shot(page, f"{name}-{size}")
            assert faults(page) == [], (name, size)

    api.publish(TRIP)
    sam, lead = api.member("sam", "staff"), api.member("lead", "leads")
    page = visit(f"{site.url}/inbox/", sam.name)
    follow(page, "New request")
    check(page, "request-choices")
    follow(page, "Travel expenses")
    page.get_by_label("Amount").fill("12.50")
    page.get_by_label("Receipt").set_input_files({"name": "taxi.txt", "mimeType": "text/plain", "buffer": b"Taxi"})
    page.get_by_label("Amount").press("Enter")
    page.get_by_role("button", name="Add to Costs").click()
    page.get_by_label("Amount").nth(1).fill("7")
    check(page, "request-form")
    assert api.list("/runs") == []
    with page.expect_navigation(url=lambda url: "/new/" not in url):
        page.get_by_role("button", name="Send").dblclick()
    (run,) = api.list("/runs")
    assert api.get(f"/runs/{run['id']}")["input"]["costs"] == [{"amount": 12.5}, {"amount": 7}]
    expect(page.get_by_role("link", name="taxi.txt")).to_be_visible()

    desk = visit(f"{site.url}/inbox/", lead.name)
    follow(desk, "Approve a trip")
    desk.get_by_label("Message to your colleagues").fill("What was the taxi for?")
    desk.get_by_text("Ask a colleague").click()
    desk.get_by_label("Whom to ask").select_option(sam.name)
    desk.get_by_text("Put it aside").click()
    check(desk, "task-asking")
    press(desk, "Ask")
    desk.get_by_text("Put it aside").click()
    desk.get_by_label("The day on which it comes back").fill("2099-03-01")
    press(desk, "Put aside")
    follow(desk, "Aside")
    expect(desk.get_by_text("Aside until 1 Mar 2099")).to_be_visible()
    check(desk, "list-aside")

    page.goto(f"{site.url}/inbox/")
    follow(page, "Question from")
    page.get_by_label("Your answer").fill("The airport.")
    check(page, "question")
    press(page, "Answer")
    desk.goto(f"{site.url}/inbox/")
    expect(desk.get_by_role("link", name="Approve a trip")).to_be_visible()
    follow(desk, "Mentions 1")
    expect(desk.get_by_text("The airport.")).to_be_visible()
    check(desk, "mentions")

    follow(page, "My requests")
    expect(page.get_by_text(f"With {lead.name}")).to_be_visible()
    check(page, "requests")
    follow(page, "Travel expenses")
    page.get_by_text("Withdraw this request").click()
    check(page, "request")
    press(page, "Withdraw")
    page.reload()
    expect(page.locator(".facts .badge")).to_have_text("Withdrawn")
    assert api.get(f"/runs/{run['id']}")["status"] == "cancelled"


def test_an_admin_reads_and_revokes_a_link_while_its_guest_is_typing(api, site, visit, shot):  # noqa: F811
    form = {
        "properties": {"more": {"type": "boolean"}},
        "if": {"required": ["more"], "properties": {"more": {"const": True}}},
    }
    form["then"] = {"properties": {"note": {"type": "string"}}}
    task, admin = one_task(api, guest="kim@example.com", form=form), api.member("admin", access="admin")
    page = visit(f"{site.url}/inbox/tasks/{task}/", admin.name)
    press(page, "Show the link")
    shot(page, "guest-link")
    assert faults(page) == []
    guest = visit(page.locator("#guest code").inner_text())
    expect(guest.get_by_label("Note")).to_be_hidden()
    guest.get_by_label("More").check()
    guest.get_by_label("Note").fill("A long answer")
    press(page, "Revoke the link")
    expect(page.get_by_text("The link is revoked.")).to_be_visible()
    press(guest, "Send")
    expect(guest.get_by_text("A long answer")).to_be_visible()
    expect(guest.get_by_role("alert")).to_have_text("What you just sent was not taken.")
    page.goto(f"{site.url}/admin/tasks_inbox/task/{task}/change/")
    expect(page.get_by_text("Its guest has no link that works.")).to_be_visible()
    shot(page, "guest-portal")
