import pytest
from playwright.sync_api import expect

from tests.browser.test_authoring import press, retype
from tests.replay.test_export import execute
from tests.support.bus import work

pytestmark = pytest.mark.browser

CLAIM = """\
id: claim
name: Claim
input_schema:
  required: [claim, amount]
  properties: {claim: {type: string}, amount: {type: number}}
business_reference: {key: "${ input.claim }"}
steps:
  - id: route
    kind: decision
    next:
      - {to: review, when: input.amount > 1000}
      - to: pay
  - id: review
    kind: task
    title: Review ${ input.claim }
    outcomes: [approve, reject]
    form: {properties: {note: {type: string}}}
    next: [{to: pay, outcome: approve}, {to: rejected, outcome: reject}]
  - id: pay
    kind: call
    tool: http.request
    input: {method: POST, url: SERVICE/pay, json: {amount: "${ input.amount }"}}
    next: paid
  - {id: paid, kind: end, output: {paid: true}}
  - {id: rejected, kind: end, output: {paid: false}}
"""


def claims(api, *amounts):
    api.publish(CLAIM)
    runs = {amount: api.start("claim", claim=f"C-{amount}", amount=amount) for amount in amounts}
    work()
    return runs


def open_claim_workflow(visit, site, member, **window):
    page = visit(f"{site.url}/admin/workflows/workflow/", member.name, **window)
    page.get_by_role("link", name="claim", exact=True).click()
    return page


def test_an_author_lowers_a_threshold_sees_the_cases_publishes_migrates_and_completes_one(api, site, visit, shot):
    runs = claims(api, 100, 200, 600, 750, 900, 5000, 8000)
    page = open_claim_workflow(visit, site, api.member("ada", access="author"))
    page.get_by_role("link", name="Edit").click()
    retype(page, "> 1000", "> 500")
    retype(page, "Review ${", "Check ${")
    press(page, "Save")

    with page.expect_response("**/preview/?part"):
        page.get_by_role("link", name="Publish version 2").click()
    expect(page.locator("#findings")).to_contain_text("Of the last 5 completed runs, 3 would now go to review.")
    expect(page.get_by_text("3 would need a result of review that was never recorded")).to_be_visible()
    expect(page.locator("#preview svg")).to_contain_text("3 differ")
    cases = page.get_by_role("list", name="Cases").get_by_role("link")
    expect(cases).to_have_text(["C-900", "C-750", "C-600"])
    assert runs[900] in cases.first.get_attribute("href")
    shot(page, "publish-preview")
    press(page, "Publish")

    expect(page.get_by_text("2 open runs are still on version 1")).to_be_visible()
    shot(page, "left-behind")
    page.get_by_role("link", name="Migrate them to version 2").click()
    press(page, "Rehearse")
    expect(page.locator("#rehearsal tbody tr")).to_contain_text(["Kept: task of review."] * 2)
    page.get_by_label("Reason").fill("The threshold is lower.")
    shot(page, "bulk-migrate")
    press(page, "Migrate 2 runs")
    work()
    assert [api.get(f"/runs/{runs[amount]}")["version"] for amount in (100, 5000, 8000)] == [1, 2, 2]

    page.goto(f"{site.url}/inbox/")
    page.get_by_role("link", name="Check C-5000").click()
    expect(page.get_by_text("moved the case to version 2")).to_be_visible()
    press(page, "Approve")
    assert api.output(runs[5000]) == {"paid": True}


def test_an_operator_maps_a_renamed_step_reads_the_plan_migrates_and_later_restarts(api, site, visit, shot):
    (run,) = claims(api, 5000).values()
    api.publish(CLAIM.replace("review", "check").replace("    form:", "    timeout: 3d\n    due: 1d\n    form:"))
    page = visit(f"{site.url}/admin/workflows/run/{run}/change/", api.member("oda", access="operator").name)
    page.get_by_role("link", name="Migrate").click()
    expect(page.get_by_role("alert")).to_contain_text("at the task review, which it does not have")
    page.get_by_label("The task review becomes").select_option("check")
    press(page, "Show the plan")
    expect(page.locator("#plan tbody tr")).to_contain_text(["Timer (due)", "Timer (timeout)", "kept"])
    page.get_by_label("Reason").fill("Reviews now have a deadline.")
    shot(page, "migrate")
    press(page, "Migrate")
    expect(page.get_by_text("The run is now on version 2.")).to_be_visible()

    api.finish(run, "check", "reject")
    page.reload()
    shot(page, "migrated-run")
    page.get_by_role("link", name="Restart from a step").click()
    page.get_by_label("From the step").select_option("check:1")
    page.get_by_label("Reason").fill("It was rejected by mistake.")
    shot(page, "restart")
    press(page, "Restart")
    expect(page.locator("#restarts")).to_contain_text("from check: It was rejected by mistake.")
    shot(page, "restarted-run")
    page.locator("#restarts a").click()
    expect(page.locator("#restarts")).to_contain_text("Restarted as")


def test_an_author_steps_through_an_unsaved_draft_and_takes_it_away_as_a_test(api, site, visit, shot, service):
    claims(api)
    editor = open_claim_workflow(visit, site, api.member("ada", access="author"), color_scheme="dark")
    editor.get_by_role("link", name="Edit").click()
    retype(editor, "    form:", "    timeout: 3d\n    on_timeout: rejected\n    form:")
    with editor.context.expect_page() as opened:
        editor.get_by_role("button", name="Simulate").click()
    page = opened.value
    page.get_by_label("Claim").fill("C-1")
    page.get_by_label("Amount").fill("2000")
    press(page, "Start")
    expect(page.locator("#step-review")).to_have_class("node waiting")
    shot(page, "simulate-task")

    with page.expect_navigation():
        page.get_by_role("button", name="To the next timer").click()
    expect(page.locator("#step-rejected")).to_have_class("node completed")
    press(page, "Undo")
    page.get_by_label("Note").fill("Fine.")
    press(page, "Approve")
    page.get_by_label("Result").fill("{oops")
    press(page, "Return")
    expect(page.get_by_role("alert")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 800})
    shot(page, "simulate-call")
    page.get_by_label("Result").fill('{"status": 200}')
    press(page, "Return")
    expect(page.locator("#step-paid")).to_have_class("node completed")

    with page.expect_download() as download:
        page.get_by_role("button", name="Export as a test").click()
    execute(download.value.path().read_text())
    assert (service.received, api.list("/runs"), api.get("/workflows/claim")["version"]) == ([], [], 1)
