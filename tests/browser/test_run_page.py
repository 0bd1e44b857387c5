import re

import pytest
from playwright.sync_api import expect

from tests.support.bus import work
from tests.support.service import Answer
from workflows.models import Workflow

pytestmark = pytest.mark.browser

ORDER = """
id: order
name: Order
business_reference: {key: "${ input.number }", parts: {customer: Tidewater Kiln}}
state: {round: 0}
steps:
  - id: reserve
    kind: call
    name: Reserve stock
    tool: http.request
    each: {items: [clay, glaze, brush]}
    input: {url: "SERVICE/reserve/${ item }"}
    compensation: release
    next: quote
  - {id: quote, kind: signal, name: Get a quote, signal: quoted, set: {round: "${ state.round + 1 }"}, next: enough}
  - {id: enough, kind: decision, name: "Enough?", next: [{to: quote, when: state.round < input.rounds}, split]}
  - {id: split, kind: fork, next: [pay, ship, review]}
  - {id: pay, kind: call, name: Charge the card, tool: http.request, input: {url: SERVICE/pay}, next: meet}
  - {id: ship, kind: subworkflow, name: Ship, workflow: shipping, next: meet}
  - {id: review, kind: task, name: Review, timeout: 3d, next: meet}
  - {id: meet, kind: join, next: done}
  - {id: done, kind: end}
  - {id: release, kind: call, name: Release stock, tool: http.request, input: {url: SERVICE/release}}
"""


def order(api, clock, number, rounds, quotes):
    run = api.start("order", number=number, rounds=rounds)
    for _ in range(quotes):
        work()
        clock.advance("7m")
        api.signal(run, "quoted", price=120)
    for _ in range(3):
        work()
        clock.advance("5s")
    return run


@pytest.fixture
def stopped(api, service, clock):
    api.publish("id: shipping\nsteps: [{id: travel, kind: timer, duration: 2d}]")
    api.publish(ORDER)
    service.answer("/pay", *[Answer(503, {"error": "The acquirer is down."})] * 3)
    return order(api, clock, "O-1042", 3, 3)


def width(page):
    return page.locator(".sw-diagram svg").bounding_box()["width"]


def test_a_step_opens_on_a_click_and_the_page_follows_the_run_without_losing_the_readers_place(
    api, stopped, site, visit, shot
):
    page = visit(f"{site.url}/admin/workflows/run/{stopped}/change/", api.member("operator", access="operator").name)
    expect(page.locator(".sw-sentence")).to_contain_text("It is stopped at “Charge the card”")
    expect(page.locator("#inspector")).to_contain_text("The acquirer is down.")
    shot(page, "run")
    page.locator("#step-reserve").click()
    page.locator("#inspector").get_by_role("link", name="item 1").click()
    expect(page.locator("#inspector")).to_contain_text("/reserve/glaze")
    page.locator("#step-quote").press("Enter")
    expect(page.locator("#inspector h2")).to_contain_text("round 3")
    expect(page.locator("#step-quote")).to_be_focused()
    before = width(page)
    page.get_by_role("button", name="Zoom in").click()
    zoomed = width(page)
    assert zoomed > before
    page.get_by_role("link", name="Trouble").last.click()
    expect(page.locator("#history")).not_to_contain_text("The run started")
    page.locator("#snapshot summary").click()
    api.post(f"/incidents/{api.incident(stopped)['id']}/retry", {"reason": "The acquirer is back."})
    work()
    expect(page.locator(".sw-sentence")).to_contain_text("a person at “Review”", timeout=15_000)
    expect(page.locator("#step-pay")).to_have_class("node completed")
    expect(page.locator("#snapshot pre")).to_be_visible()
    expect(page.locator("#inspector h2")).to_contain_text("round 3")
    assert width(page) == zoomed
    page.set_viewport_size({"width": 390, "height": 800})
    page.emulate_media(color_scheme="dark")
    page.reload()
    shot(page, "run-phone")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_heatmap_changes_its_colours_and_opens_a_step(api, clock, stopped, site, visit, shot):
    for number in range(6):
        order(api, clock, f"O-{number}", 1 + number % 2, number % 3)
    address = f"{site.url}/admin/workflows/workflow/{Workflow.objects.of(api.tenant).get(slug='order').pk}/change/"
    page = visit(address, api.member("viewer", access="viewer").name)
    expect(page.locator("#step-quote")).to_contain_text("3 waiting")
    expect(page.locator("#step-enough")).to_have_class("node")
    page.locator("#step-quote").click()
    expect(page.locator("#heat-figures")).to_contain_text("8 went on to Enough?")
    shot(page, "heatmap")
    page.emulate_media(color_scheme="dark")
    page.reload()
    page.get_by_role("link", name="Traffic").click()
    expect(page.locator("#step-enough")).to_have_class(re.compile("heat-"))
    shot(page, "heatmap-dark")


def test_a_long_workflow_opens_at_the_part_and_the_step_where_its_run_is(api, site, visit, shot):
    steps = [{"id": f"s{n}", "kind": "assign", "set": {"n": n}, "next": f"s{n + 1}"} for n in range(599)]
    run = api.run({"id": "long", "steps": [*steps, {"id": "s599", "kind": "signal", "signal": "go"}]})
    work()
    page = visit(f"{site.url}/admin/workflows/run/{run}/change/", api.member("viewer", access="viewer").name)
    expect(page.locator("#step-s599")).to_be_in_viewport()
    assert len(page.content()) < 400_000
    page.get_by_role("link", name="Previous part").click()
    expect(page.locator("#path-pager")).to_contain_text("Steps 201 to 400 of 600")
    expect(page.locator("#step-s399")).to_contain_text("leads to 1 not shown")
    expect(page.locator("#step-s399")).to_be_in_viewport()
    shot(page, "run-long")
    page.get_by_role("link", name="Next part").click()
    expect(page.locator("#step-s400")).to_be_in_viewport()
