import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.access.crawler import starts
from tests.access.provider import CLIENT, SECRET, Provider
from tests.access.world import fill
from tests.support.api import PASSWORD, Api

pytestmark = pytest.mark.browser


def breaches(page, within="body"):
    return [each["id"] for each in Axe().run(page, within).response["violations"] if each["impact"] != "moderate"]


def test_an_admin_adds_a_member_gives_them_a_token_and_reads_the_log(api, site, visit, shot):
    api.post("/workflows", "id: claim\nsteps: [{id: ask, kind: task, roles: [claims, fraud]}]")
    page = visit(f"{site.url}/admin/workflows/member/", api.member("root", access="admin").name)
    page.get_by_role("link", name="Add member").click()
    page.get_by_label("Username").fill(f"ada-{api.tenant}")
    page.get_by_label("Access").select_option("operator")
    page.get_by_label("Roles").fill("claims")
    page.get_by_label("Reason").fill("Joins the claims team")
    shot(page, "access-add")
    page.get_by_role("button", name="Add member").click()
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Roles").fill("claims\nsenior")
    page.get_by_label("Reason").fill("Promoted")
    page.get_by_role("button", name="Edit").click()
    page.get_by_role("link", name="Issue one").click()
    page.get_by_label("Name", exact=True).fill("billing")
    page.get_by_label("Scopes").fill("me:read")
    page.get_by_label("Reason").fill("For the billing service")
    shot(page, "access-issue")
    page.get_by_role("button", name="Issue token").dblclick()
    me = Api(page.get_by_label("Token", exact=True).input_value(), "", "").get("/me")
    assert (me["access"], me["roles"]) == ("operator", ["claims", "senior"])
    shot(page, "access-token")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == page.get_by_label("Token", exact=True).input_value()
    page.reload()
    expect(page.get_by_text("That form had already issued its token")).to_be_visible()
    assert len(api.list(f"/tokens?username={me['username']}")) == 1
    shot(page, "access-tokens")
    page.get_by_role("link", name="Roles").click()
    shot(page, "access-roles")
    page.get_by_role("link", name="senior").click()
    shot(page, "access-members")
    page.get_by_role("link", name=me["username"]).click()
    page.wait_for_load_state()
    expect(page.get_by_text("roles: claims → claims, senior")).to_be_visible()
    assert breaches(page, "#content") == []
    shot(page, "access-member")
    page.get_by_role("link", name="Audit log").click()
    shot(page, "access-audit")


def test_a_form_stays_in_its_tenant_while_another_tab_switches(api, site, visit, shot):
    ada, other = api.member("ada", access="admin"), api.new_tenant()
    Api.superuser().post(
        "/members",
        {"username": ada.name, "tenant": other.tenant, "access": "admin", "existing": True, "password": PASSWORD},
    )
    first = visit(f"{site.url}/admin/workflows/project/add/", ada.name, color_scheme="dark")
    first.get_by_label("Id").fill("loans")
    first.get_by_label("Reason").fill("A new product")
    second = first.context.new_page()
    second.goto(f"{site.url}/admin/")
    second.locator(".tenant-switcher summary").press("Enter")
    shot(second, "access-switcher")
    second.get_by_role("link", name=other.tenant).press("Enter")
    second.wait_for_url(f"{site.url}/t/{other.tenant}/admin/")
    first.get_by_role("button", name="Add project").click()
    first.wait_for_load_state()
    expect(first.get_by_text("The project loans is added")).to_be_visible()
    assert [len(each.list("/projects")) for each in (api, other)] == [2, 1]
    second.set_viewport_size({"width": 375, "height": 700})
    second.goto(f"{site.url}/inbox/")
    second.locator(".tenant-switcher summary").click()
    shot(second, "access-switcher-phone")
    assert (breaches(second), second.evaluate("document.documentElement.scrollWidth")) == ([], 375)
    second.get_by_role("link", name=api.tenant).click()
    second.wait_for_url(f"{site.url}/t/{api.tenant}/inbox/")


def test_single_sign_on_on_a_real_node(api, processes, visit, shot):
    with Provider() as provider:
        provider.account = {"sub": "1", "email": f"{api.tenant}@example.com", "email_verified": True}
        given = {"ISSUER": provider.issuer, "CLIENT_ID": CLIENT, "CLIENT_SECRET": SECRET}
        node = processes.serve("web", **{f"STEPWELL_OIDC_{name}": value for name, value in given.items()})
        page = visit(f"{node.url}/inbox/")
        page.get_by_role("link", name="single sign-on").click()
        expect(page.get_by_role("alert")).to_contain_text("Ask an admin to add you")
        assert breaches(page) == []
        shot(page, "access-login")
        ada = api.member("ada", email=provider.account["email"], password=None)
        page.get_by_role("link", name="single sign-on").click()
        expect(page.locator(".me")).to_contain_text(ada.name)


def test_a_page_of_each_template_loads_under_the_content_security_policy(api, clock, site, visit):
    world, pages = fill(api, "aardvark", clock), {}
    client = world.people["admin"].pages()
    for address in starts(world):
        reply = client.get(address)
        if reply.status_code == 200 and reply.templates:
            pages.setdefault(reply.templates[0].name, address)
    page = visit(f"{site.url}/inbox/", world.people["admin"].name)
    assert {page.goto(site.url + address).status for address in pages.values()} == {200}
    assert len(pages) > 30
