import pytest
from playwright.sync_api import expect

from tests.support.bus import work
from tests.support.service import Answer

pytestmark = pytest.mark.browser

PAY = """
id: pay
business_reference: {key: P-1}
state: {policy: 1234567890123456789, limit: 1e22}
steps: [{id: pay, kind: call, name: Pay, tool: http.request, input: {url: SERVICE/pay}}]
"""


def test_an_operator_finds_an_incident_and_retries_it(api, service, site, visit, shot):
    service.answer("/pay", Answer(403))
    run = api.run(PAY)
    work()
    page = visit(site.url, api.member("operator", access="operator").name)
    page.get_by_role("link", name="Open incidents").click()
    shot(page, "incidents")
    page.get_by_role("link", name="pay P-1").click()
    expect(page.locator("#state")).to_contain_text('"policy": 1234567890123456789')
    expect(page.locator("#state")).to_contain_text("1e+22")
    page.get_by_role("link", name="Retry").click()
    page.get_by_label("Reason").fill("Access is restored.")
    shot(page, "retry")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_text("Access is restored.").first).to_be_visible()
    assert api.settled(run)["status"] == "completed"
