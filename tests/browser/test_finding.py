import re
from datetime import timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.queries.helpers import QUICK, three_cases

pytestmark = pytest.mark.browser


def test_an_operator_goes_from_the_chart_to_a_filtered_list_and_exports_it(api, service, clock, site, visit, shot):
    three_cases(api, service)
    page = visit(site.url, api.member("operator", access="operator").name, timezone_id="Asia/Tokyo")
    expect(page.get_by_role("alert")).to_contain_text("No worker is running.")
    shot(page, "overview")
    api.run(QUICK, key="=1+1")
    clock.advance("10s")
    expect(page.locator("#chart h2")).to_have_text("4 runs started in the last 24 hours")  # without a reload
    page.get_by_role("link", name="7d").click()
    expect(page.locator("#chart h2")).to_contain_text("7 days")

    page.get_by_role("link", name="Completed 2", exact=True).click()
    rows = page.locator("#result_list tbody th")
    expect(rows).to_have_text(["=1+1", "C-3"])
    pill = page.locator("summary", has_text="Workflow")
    expect(pill).to_be_visible()
    pill.press("Enter")
    shot(page, "run-list")
    page.get_by_role("link", name="quick", exact=True).click()
    expect(rows).to_have_text(["=1+1"])
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()
    assert '"\'=1+1"' in download.value.path().read_text()

    for minutes, left in ((5, 1), (-5, 0)):
        page.locator("summary", has_text="Started").click()
        in_tokyo = clock.now() + timedelta(hours=9, minutes=minutes)
        page.locator("details[open]").get_by_label("Until").fill(f"{in_tokyo:%Y-%m-%dT%H:%M}")
        with page.expect_navigation():
            page.get_by_role("button", name="Apply").click()
        expect(rows).to_have_count(left)


@pytest.mark.parametrize("window", [{"color_scheme": "dark"}, {"viewport": {"width": 390, "height": 800}}])
def test_the_search_is_one_key_away_and_the_pages_fit_and_can_be_read(api, service, site, visit, window):
    waiting = three_cases(api, service)[1]
    page = visit(site.url, api.member("viewer", access="viewer").name, **window)
    for path in ("", "search/?q=C-", "workflows/wakeup/", "workflows/steprun/?step=pay", "workflows/run/"):
        page.goto(f"{site.url}/admin/{path}")
        expect(page.locator("#find")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
        faults = Axe().run(page, context="#content, .sw-find").response["violations"]
        assert [(fault["id"], fault["nodes"][0]["html"]) for fault in faults] == [], path
    page.keyboard.press("/")
    page.keyboard.type(f"{waiting}\n")
    expect(page).to_have_url(re.compile(f"/run/{waiting}/change/"))
