import re

import pytest
from playwright.sync_api import expect

from tests.publishing.conftest import leave_no_triggers  # noqa: F401
from tests.support.bus import work

pytestmark = pytest.mark.browser

EXPENSE = """\
id: expense
name: Expense
description: Pays what an employee has laid out.
input_schema:
  required: [amount, lines]
  properties:
    amount: {type: number, minimum: 1}
    urgent: {type: boolean}
    lines:
      type: array
      items:
        properties:
          what: {type: string}
          kind: {enum: [travel, meals]}
triggers:
  - {id: nightly, kind: cron, cron: "30 2 * * *", timezone: Europe/Berlin, input: {amount: 1, lines: []}}
steps:
  - id: route
    kind: decision
    next:
      - {to: review, when: input.amount > 100}
      - to: paid
  - {id: review, kind: task, next: paid}
  - {id: paid, kind: end}
"""
HOOK = "  - {id: card, kind: event, connection: cards}\nsteps:"


def open_workflow(visit, site, member):
    page = visit(f"{site.url}/admin/workflows/workflow/", member.name)
    page.get_by_role("link", name="expense").click()
    return page


def retype(page, old, new):
    """Selects the text as a person would with the mouse, and types over it."""
    page.locator(".ace_editor").click()
    page.evaluate("text => void ace.edit(document.querySelector('.ace_editor')).find(text, {caseSensitive: true})", old)
    page.keyboard.insert_text(new)


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def test_an_author_edits_fixes_an_error_publishes_and_rolls_back(api, site, visit, shot):
    api.publish(EXPENSE)
    page = open_workflow(visit, site, api.member("ada", access="author"))
    page.get_by_role("link", name="Edit", exact=True).click()
    expect(page.get_by_role("status")).to_have_text("valid")

    retype(page, "{id: review, kind: task, next: paid}", "{id: audit, kind: task, next: paid}")
    expect(page.locator("#problems")).to_contain_text("error, line 21There is no step review.")
    expect(page.locator(".ace_gutter-cell.ace_error").first).to_have_text("21")
    shot(page, "editor-error")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was saved")

    retype(page, "to: review", "to: audit")
    retype(page, "steps:", HOOK)
    expect(page.get_by_role("status")).to_have_text("1 warning")
    expect(page.locator("#diagram #step-audit")).to_be_visible()
    press(page, "Save and publish")
    expect(page.locator("#publication")).to_contain_text("pending")
    work()
    expect(page.locator("#publication")).to_contain_text("There is no connection cards.")
    shot(page, "workflow")
    assert api.get("/workflows/expense")["published_version"] == 2

    page.get_by_role("link", name="Version 2", exact=True).click()
    expect(page.locator(".node.added")).to_contain_text("audit")
    expect(page.locator(".node.removed")).to_contain_text("review")
    expect(page.locator(".sw-removed").first).to_contain_text("to: review")
    shot(page, "version")

    page.go_back()
    page.get_by_role("link", name="Roll back").click()
    press(page, "Roll back")
    assert api.get("/workflows/expense")["published_version"] == 1
    work()
    expect(page.locator("#publication")).to_contain_text("completed")
    page.get_by_role("link", name="nightly").click()
    expect(page.get_by_text(re.compile(r"02:30:00 CES?T"))).to_have_count(5)


def test_two_editors_do_not_overwrite_each_other_unawares(api, site, visit, shot):
    api.post("/workflows", EXPENSE)
    page = open_workflow(visit, site, api.member("ada", access="author"))
    page.get_by_role("link", name="Edit", exact=True).click()
    api.post("/workflows", EXPENSE.replace("> 100", "> 500"))
    retype(page, "name: Expense", "name: Expense claim")
    expect(page.get_by_role("alert")).to_contain_text(f"{api.name} has saved version 2 meanwhile")

    press(page, "Save")
    expect(page.locator(".sw-added")).to_contain_text("> 500")
    expect(page.locator(".ace_editor")).to_contain_text("Expense claim")
    shot(page, "editor-conflict")
    assert api.get("/workflows/expense")["version"] == 2
    press(page, "Save over version 2")
    assert api.get("/workflows/expense/versions/3")["source"] == EXPENSE.replace("name: Expense", "name: Expense claim")


def test_an_operator_starts_a_run_from_the_input_schema(api, site, visit, shot):
    api.publish(EXPENSE)
    page = open_workflow(visit, site, api.member("otto", access="operator"))
    page.get_by_role("link", name="Start a run").click()
    page.get_by_label("What").fill("Train")
    page.get_by_label("Kind").select_option(label="Travel")
    press(page, "Add to Lines")
    page.get_by_label("Amount").fill("0")
    page.get_by_label("Amount").press("Enter")
    expect(page.get_by_text("Enter 1 or more.")).to_be_visible()
    shot(page, "start")
    page.get_by_label("Amount").fill("1 250.5")
    press(page, "Start")
    (run,) = api.list("/runs")
    assert run["id"] in page.url
    lines = [{"what": "Train", "kind": "travel"}]
    assert api.get(f"/runs/{run['id']}")["input"] == {"amount": 1250.5, "urgent": False, "lines": lines}


def test_an_admin_sets_a_policy_and_sees_what_a_dry_run_would_delete(api, site, visit, shot, clock):
    api.run("id: brief\nsteps: [{id: done, kind: end}]")
    clock.advance("40d")
    work()
    page = visit(f"{site.url}/admin/workflows/retentionpolicy/add/", api.member("root", access="admin").name)
    page.get_by_label("Days").fill("30")
    press(page, "Set policy")
    expect(page.get_by_role("row").last).to_contain_text("30 days")
    page.get_by_role("link", name="Jobs", exact=True).click()
    with page.expect_navigation():
        page.get_by_role("form", name="Retention", exact=True).get_by_role("button", name="Dry run").click()
    work()
    expect(page.get_by_role("row").nth(1)).to_contain_text("1 run would be deleted")
    shot(page, "jobs")
    assert len(api.list("/runs")) == 1
