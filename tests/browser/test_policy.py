import pytest
from playwright.sync_api import expect

from tests.support.api import Api

pytestmark = pytest.mark.browser


def test_the_portals_menus_and_stock_forms_work_under_the_policy(api, site, visit, shot):
    page = visit(f"{site.url}/admin/workflows/run/", api.member("ada", access="admin").name)
    page.locator("#nav-sidebar").get_by_text("ada-").first.click()
    page.get_by_text("Dark", exact=True).click()
    expect(page.locator("html")).to_have_class("dark")
    shot(page, "policy-portal")
    root = visit(f"{site.url}/admin/")
    root.context.add_cookies(
        [{"name": name, "value": kept.value, "url": site.url} for name, kept in Api.superuser().pages().cookies.items()]
    )
    root.goto(f"{site.url}/admin/django_celery_beat/periodictask/")
    root.locator("#result_list tbody a").first.click()
    root.get_by_label("Enabled").uncheck()
    expect(root.get_by_label("Enabled")).not_to_be_checked()
    shot(root, "policy-stock-form")


def test_the_api_reference_sends_a_request_under_the_policy(api, site, visit, shot):
    page = visit(f"{site.url}/api/v1/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(api.token)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    page.locator("#operations-tag-projects").click()
    page.locator("#operations-projects-projects_list .opblock-summary-control").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"default"')


@pytest.mark.parametrize(
    ("markup", "fault"),
    [
        ('<img src="data:," onerror="window.ran = 1">', "script-src-attr"),
        ('<p x-data x-init="window.ran = 1"></p>', "does not allow this Alpine expression"),
        ('<p style="color: red"></p>', "style-src-attr"),
    ],
)
def test_markup_that_got_into_a_page_runs_nothing_and_fails_a_browser_test(api, site, visit, faults, markup, fault):
    page = visit(f"{site.url}/admin/", api.member("ada", access="viewer").name)
    page.evaluate("markup => document.body.insertAdjacentHTML('beforeend', markup)", markup)
    for _ in range(200):
        if faults:
            break
        page.wait_for_timeout(50)
    assert page.evaluate("window.ran") is None
    assert fault in faults.pop()
