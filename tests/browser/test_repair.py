import pytest
from playwright.sync_api import expect

from tests.bulk.helpers import begin, stopped, waiting
from tests.support.bus import work
from tests.support.service import Answer
from tests.support.waiting import eventually
from workflows.models import Incident, Run

pytestmark = pytest.mark.browser

RUNS = 200
PATIENCE = 120_000  # milliseconds; it only keeps a broken test from hanging
ORDER = """
id: order
business_reference: {key: "${ input.key }"}
steps:
  - id: charge
    kind: call
    tool: http.request
    input: {url: "SERVICE/charge/${ input.key }"}
    retry: {max_attempts: 1}
    next: ship
  - {id: ship, kind: call, tool: http.request, input: {url: SERVICE/ship}}
"""


def follow(control):
    """Clicks, and waits for the next page to load."""
    with control.page.expect_navigation():
        control.click()


def test_a_service_goes_down_and_the_operator_retries_its_200_runs_as_one_group(
    api, service, site, processes, visit, shot
):
    (other,) = stopped(api, service, 1, 404)
    processes.start("worker")
    workflow, keys = api.publish(ORDER), [f"O-{number}" for number in range(RUNS)]
    for key in keys:  # down for each run's first request, and up again after it
        service.answer(f"/charge/{key}", Answer(503))
        api.start(workflow, key=key)
    eventually(lambda: Incident.objects.of(api.tenant).count() == RUNS + 1, 120)

    page = visit(site.url, api.member("operator", access="operator").name)
    follow(page.get_by_role("link", name="Open incidents").first)
    expect(page.locator(".sw-group")).to_have_count(2)
    expect(page.locator(".sw-group").first).to_contain_text("http_error 503")
    shot(page, "incident-groups")
    follow(page.get_by_role("link", name=f"Retry all {RUNS}"))
    follow(page.get_by_role("button", name="Rehearse"))
    expect(page.locator("#rehearsal")).to_contain_text("requeued")
    page.get_by_label("Reason").fill("The payment service is back.")
    page.get_by_label("Rows a second").fill("50")
    shot(page, "bulk-preview")
    follow(page.get_by_role("button", name=f"Retry {RUNS} incidents"))

    bar = page.get_by_role("progressbar")
    expect(bar).not_to_have_attribute("aria-valuenow", "0", timeout=PATIENCE)
    shot(page, "bulk-running")
    expect(page.locator("#bulk-sentence")).to_contain_text(f"completed {RUNS} of {RUNS} succeeded", timeout=PATIENCE)
    expect(bar).to_have_attribute("aria-valuenow", str(RUNS))
    expect(page.locator("#count-failed_again strong")).to_have_text("0")
    shot(page, "bulk-completed")
    eventually(lambda: Run.objects.of(api.tenant).filter(status="completed").count() == RUNS)
    assert [len(service.requests(f"/charge/{key}")) for key in keys] == [2] * RUNS
    assert (len(service.requests("/ship")), api.get(f"/runs/{other}")["status"]) == (RUNS, "incident")


def test_the_stop_button_keeps_what_is_typed_while_the_counts_move(api, service, clock, site, visit, shot):
    stopped(api, service, 12)
    service.answer("/charge", Answer(403))
    bulk = begin(api, "incidents", "retry", per_second=1)
    operator = api.member("operator", access="operator").name
    window = {"color_scheme": "dark", "viewport": {"width": 390, "height": 800}}
    page = visit(f"{site.url}/admin/workflows/bulkaction/{bulk}/change/", operator, **window)
    page.get_by_label("Reason for stopping").fill("It is still down.")
    for _ in range(2):
        work()
        clock.advance("1s")
    expect(page.locator("#count-failed_again strong")).to_have_text("1")
    shot(page, "bulk-phone")
    follow(page.get_by_role("button", name="Stop"))
    expect(page.locator("#bulk-sentence")).to_contain_text(f"{operator} stopped it")
    assert api.list("/audit")[0]["data"]["reason"] == "It is still down."
    page.goto(f"{site.url}/admin/workflows/incident/")
    shot(page, "incident-groups-phone")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_form_that_went_stale_says_what_happened(api, site, visit, shot):
    (run,) = waiting(api, 1)
    page = visit(f"{site.url}/admin/workflows/run/{run}/change/", api.member("operator", access="operator").name)
    shot(page, "run-buttons")
    follow(page.get_by_role("link", name="Fire timer").first)
    page.get_by_label("Reason").fill("Nobody will answer.")
    api.post(f"/runs/{run}/signals", {"name": "other", "reason": "I am on it."})
    follow(page.get_by_role("button", name="Fire timer"))
    expect(page.get_by_role("alert")).to_contain_text("The run has moved")
    expect(page.get_by_text("I am on it.")).to_be_visible()
    shot(page, "stale-form")
    follow(page.get_by_role("button", name="Fire timer"))
    expect(page.get_by_text("Fire timer: done.")).to_be_visible()
    assert "timer.fired" in api.history(run)
