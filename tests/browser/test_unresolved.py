"""From the overview to a skipped instant, an expired signal or a held event, and back to a calm one."""

import pytest
from playwright.sync_api import expect

from tests.connectors.webhooks.helpers import QUICK, statuses, subscribe
from tests.publishing.helpers import HOURLY, live
from tests.support.bus import work

pytestmark = pytest.mark.browser


def act(page, name):
    page.get_by_role("link", name=name, exact=True).click()
    page.get_by_label("Reason").fill("Checked")
    page.get_by_role("button", name=name).click()


def figure(page, name):
    page.get_by_role("link", name="Overview").click()
    return page.get_by_role("link", name=name)


def test_an_operator_clears_the_overview(api, service, site, visit, shot, clock):
    clock.set("2030-01-01T00:10:00Z")
    live(api, HOURLY)
    api.post("/signals", {"name": "paid", "key": "order-4", "payload": {"sum": 5}, "ttl": "1h"})
    api.patch(f"/subscriptions/{subscribe(api, 'run.completed')['id']}", {"active": False})
    clock.set("2030-01-01T04:30:00Z")
    api.run(QUICK)
    work()
    clock.advance("1s")
    page = visit(site.url, api.member("admin", access="admin").name)
    shot(page, "overview-unresolved")

    figure(page, "Skipped instants").click()
    shot(page, "firings-unresolved")
    page.locator("tbody a").first.click()
    shot(page, "firing")
    act(page, "Run now")
    expect(page.get_by_text("ran it later.")).to_be_visible()
    page.get_by_role("link", name="All that are unresolved").click()
    act(page, "Dismiss all")
    expect(page.get_by_text("Dismissed: 2.")).to_be_visible()

    figure(page, "Expired signals").click()
    shot(page, "signals-expired")
    page.get_by_role("link", name="paid").click()
    shot(page, "signal")
    act(page, "Renew")

    work()
    figure(page, "Held deliveries").click()
    page.locator("tbody a").first.click()
    shot(page, "delivery-held")
    page.get_by_role("link", name="Stepwell to erp").click()
    shot(page, "subscription-held")
    act(page, "Enable")
    expect(page.get_by_text("Enable: done.")).to_be_visible()
    assert statuses(api) == ["delivered"] * 3
    clock.advance("1m")
    for name in ("Skipped instants", "Expired signals", "Held deliveries"):
        expect(figure(page, name).locator("strong")).to_have_text("0")
