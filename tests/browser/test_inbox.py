"""The inbox in Chromium, as a clerk uses it."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.processes import Processes
from tests.support.waiting import eventually
from tests.tasks_inbox.helpers import ASSESSMENT, away, one_task, start

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True}


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    """One web node for all of these: each test has its own tenant."""
    with Processes(tmp_path_factory.mktemp("inbox")) as processes:
        yield processes.serve("web", STEPWELL_ADMIN_TOKEN=None)


@pytest.fixture
def clerk(api):
    return api.member("clerk", "claims")


@pytest.fixture
def tasks(api, clock):
    """The most urgent first. The second is overdue."""
    api.publish(ASSESSMENT)
    cases = [
        {"claim": "CL-1", "priority": 90, "claimant": "Greywick Cold Store"},
        {"claim": "CL-2", "due": "1h"},
        {"claim": "CL-3", "priority": 20, "claimant": "Saltmarsh Arcade"},
    ]
    found = [api.task(api.start("assessment", **case), "assess") for case in cases]
    clock.advance("3h")
    return found


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).click()


def key(page, name):
    with page.expect_navigation():
        page.keyboard.press(name)


def faults(page):
    """What axe-core finds, and whether the page is wider than its window."""
    found = [
        (violation["id"], [node["html"] for node in violation["nodes"]])
        for violation in Axe().run(page).response["violations"]
    ]
    return found + ["scrolls sideways"] * page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_a_clerk_claims_corrects_a_refused_form_and_goes_on_to_the_next(api, site, visit, shot, clerk, tasks):
    page = visit(f"{site.url}/inbox/", clerk.name, locale="de-DE", timezone_id="Europe/Berlin")
    expect(page.get_by_text("Times are in Europe/Berlin")).to_be_visible()
    follow(page, "Assess claim CL-1")
    page.get_by_label("Amount to pay").fill("12.5")
    press(page, "Claim")
    assert api.get(f"/tasks/{tasks[0]}")["assignee"] == clerk.name
    press(page, "Add to Lines")
    page.get_by_label("Item").fill("Band saw")
    page.get_by_label("Note").fill("Seen on site.\nTwo machines.")
    page.get_by_label("Then open the next task").check()
    press(page, "Approve")

    expect(page.get_by_label("Amount to pay")).to_have_accessible_description(
        "Without the excess. This could be read in more than one way. Write it like 1.234,50."
    )
    expect(page.get_by_label("Amount to pay")).to_have_value("12.5")
    expect(page.get_by_label("Count", exact=True)).to_have_accessible_description("This field is required.")
    expect(page.get_by_role("alert")).to_be_focused()
    shot(page, "inbox-refused")
    assert faults(page) == []

    page.get_by_label("Amount to pay").fill(" 1.234,50 ")
    page.get_by_label("Yes").check()
    page.get_by_label("Count", exact=True).fill("2")
    page.get_by_label("Call back").press("7")  # half a date, which the browser would send as none
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_label("Call back")).to_be_focused()
    page.get_by_label("Call back").fill("2030-07-01T09:30")
    press(page, "Approve")
    expect(page.get_by_role("heading", level=1)).to_have_text("Assess claim CL-2")
    assert api.get(f"/tasks/{tasks[0]}")["data"] == {
        "amount": 1234.5,
        "covered": True,
        "call_back": "2030-07-01T07:30:00Z",
        "lines": [{"item": "Band saw", "count": 2}],
        "urgent": False,
        "note": "Seen on site.\nTwo machines.",
    }


def test_a_draft_saves_itself_and_the_loser_of_a_race_keeps_it(api, site, visit, shot, clerk, tasks):
    page = visit(f"{site.url}/inbox/tasks/{tasks[0]}/", clerk.name)
    page.get_by_label("Note").fill("Half a thought")
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.get_by_label("Amount to pay").fill("700")
    follow(page, "Inbox")
    eventually(lambda: b'value="700"' in clerk.pages().get(f"/inbox/tasks/{tasks[0]}/").content)
    expect(page.get_by_role("row", name="CL-1")).to_contain_text("Draft")
    follow(page, "Assess claim CL-1")
    expect(page.get_by_label("Note")).to_have_value("Half a thought")

    rival = api.member("rival", "claims")
    rival.post(f"/tasks/{tasks[0]}/complete", {"outcome": "approve", "data": {"amount": 5, "covered": True}})
    page.get_by_label("Reason").fill("Not our policy")
    press(page, "Reject")
    expect(page.get_by_text(f"Completed by {rival.name} on")).to_be_visible()
    expect(page.get_by_role("region", name="What you had typed")).to_contain_text("Not our policy")
    shot(page, "inbox-lost-race")
    assert faults(page) == []


def test_the_keyboard_is_enough_and_enter_in_a_field_decides_nothing(api, site, visit, shot, clerk, tasks):
    page = visit(f"{site.url}/inbox/", clerk.name)
    page.keyboard.type("jjjk")
    key(page, "c")
    assert [api.get(f"/tasks/{task}")["assignee"] for task in tasks] == [None, clerk.name, None]
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_be_visible()
    shot(page, "inbox-keys")
    page.keyboard.press("Escape")
    key(page, "2")
    page.keyboard.press("j")
    key(page, "Enter")
    page.keyboard.type("f80")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    key(page, "Enter")
    assert api.get(f"/tasks/{tasks[1]}")["status"] == "assigned"
    page.keyboard.press("1")
    key(page, "Enter")
    assert api.get(f"/tasks/{tasks[1]}")["data"] == {"amount": 80, "covered": True, "urgent": False}


def test_a_phone_without_scripts_does_the_whole_job(api, site, visit, clerk, tasks):
    page = visit(f"{site.url}/inbox/", clerk.name, java_script_enabled=False, **PHONE)
    page.get_by_label("Select Assess claim CL-3").check()
    press(page, "Claim")
    follow(page, "Assess claim CL-3")
    page.get_by_label("Amount to pay").fill("1,000")
    page.get_by_label("Files to attach").set_input_files({"name": "saw.txt", "mimeType": "text/plain", "buffer": b"x"})
    press(page, "Attach")
    with page.expect_download() as download:
        page.get_by_role("link", name="saw.txt").click()
    assert download.value.path().read_bytes() == b"x"
    page.get_by_label("Yes").check()
    press(page, "Approve")
    assert api.get(f"/tasks/{tasks[2]}")["data"]["amount"] == 1000


@pytest.mark.parametrize(("look", "window"), [("light", {}), ("dark", {"color_scheme": "dark"}), ("phone", PHONE)])
def test_every_page_is_accessible_and_fits(api, site, visit, shot, clerk, tasks, look, window):
    colleague = api.member("colleague", "claims")
    away(colleague, colleague, clerk)
    clerk.post(f"/tasks/{tasks[0]}/assign")
    colleague.post(f"/tasks/{tasks[0]}/comments", {"text": "The surveyor's report is attached."})
    clerk.post(f"/tasks/{tasks[0]}/attachments?name=report.pdf", b"%PDF" * 9_000)
    data = {"amount": 410.5, "covered": True, "note": "The invoice is in order."}
    (second,) = colleague.post(f"/tasks/{tasks[2]}/complete", {"outcome": "approve", "data": data})["next_tasks"]
    page = visit(f"{site.url}/inbox/", clerk.name, **window)
    paths = {"list": "", "task": f"tasks/{tasks[0]}/", "second": f"tasks/{second['id']}/", "settings": "settings/"}
    for name, path in paths.items():
        page.goto(f"{site.url}/inbox/{path}")
        shot(page, f"inbox-{name}-{look}")
        assert faults(page) == [], name


def test_a_payload_full_of_html_shows_as_text(api, site, visit, clerk):
    markup = '<img src=x onerror="throw 1"><script>throw 2</script>'
    form = {"type": "object", "properties": {markup: {"title": markup, "description": markup, "enum": [markup]}}}
    one_task(api, title=markup, payload={markup: markup, "rows": [{markup: markup}]}, form=form)
    page = visit(f"{site.url}/inbox/", clerk.name)
    follow(page, markup)
    expect(page.get_by_role("region", name="Details").get_by_text(markup)).to_have_count(4)
    expect(page.locator("main img, main script")).to_have_count(0)
    page.get_by_label(markup).select_option(label=markup)
    press(page, "Done")
    expect(page.get_by_role("status").first).to_contain_text(markup)


def test_an_operator_moves_a_stuck_task_and_adds_a_calendar_in_the_portal(api, site, visit, shot, clerk, tasks):
    request = {"method": "POST", "url": "SERVICE/pay", "json": {"account": "DE-1", "amount": 82000.5}}
    approval = {"title": "Pay out CL-9", "roles": ["finance"]}
    run = start(api, {"id": "pay", "kind": "call", "tool": "http.request", "input": request, "approval": approval})
    page = visit(f"{site.url}/admin/tasks_inbox/task/", api.member("author", access="author").name)
    shot(page, "portal-tasks")
    follow(page, "Pay out CL-9")
    shot(page, "portal-task")
    follow(page, "Change roles")
    page.get_by_label("Roles").fill("claims")
    page.get_by_label("Reason").fill("Finance is away")
    press(page, "Change roles")
    assert [task["title"] for task in clerk.open_tasks(run)] == ["Pay out CL-9"]
    follow(page, "Open in the inbox")
    expect(page.get_by_role("region", name="The exact call")).to_contain_text("82000.5")
    shot(page, "inbox-approval")
    page.goto(f"{site.url}/admin/workflows/businesscalendar/add/")
    page.get_by_label("Id", exact=True).fill("office")
    shot(page, "portal-calendar")
    press(page, "Save")
    shot(page, "portal-calendars")
    assert api.get("/calendars/office")["hours"]["fri"] == ["09:00-17:00"]


def test_a_file_that_is_too_large_is_turned_away_and_the_typing_stays(api, site, visit, clerk, tasks, shot):
    page = visit(f"{site.url}/inbox/tasks/{tasks[0]}/", clerk.name)
    page.get_by_label("Amount to pay").fill("1,000")
    film = {"name": "film.mp4", "mimeType": "video/mp4", "buffer": b"x" * (15 << 20)}
    page.get_by_label("Files to attach").set_input_files(film)
    page.get_by_role("button", name="Attach", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("film.mp4 was not attached. It is larger than 10.4 MB")
    shot(page, "inbox-too-large")
    expect(page.get_by_label("Amount to pay")).to_have_value("1,000")


@pytest.mark.parametrize("scripts", [True, False])
def test_files_that_each_fit_are_attached_together(api, site, visit, clerk, tasks, shot, scripts):
    page = visit(f"{site.url}/inbox/tasks/{tasks[0]}/", clerk.name, java_script_enabled=scripts)
    sizes = {"front.jpg": 8 << 20, "film.mp4": 11 << 20, "back.jpg": 8 << 20}
    files = [{"name": name, "mimeType": "image/jpeg", "buffer": b"x" * size} for name, size in sizes.items()]
    page.get_by_label("Files to attach").set_input_files(files)
    page.get_by_role("button", name="Attach", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("film.mp4 was not attached. It is larger than 10.4 MB")
    shot(page, "inbox-several-files")
    assert {file["name"] for file in api.list(f"/tasks/{tasks[0]}/attachments")} == {"front.jpg", "back.jpg"}


def test_a_form_that_a_browser_without_scripts_sends_twice_comments_once(api, site, visit, clerk, tasks, shot):
    page = visit(f"{site.url}/inbox/tasks/{tasks[0]}/", clerk.name, java_script_enabled=False)
    page.locator("[name=comment]").fill("Seen")
    with page.expect_request(lambda request: request.method == "POST") as first:
        press(page, "Add comment")
    sent = first.value
    page.request.post(sent.url, data=sent.post_data_buffer, headers=sent.headers, max_redirects=0)
    page.reload()
    expect(page.get_by_text("The form was sent twice")).to_be_visible()
    shot(page, "inbox-sent-twice")
    assert [event["type"] for event in api.list(f"/tasks/{tasks[0]}/events")].count("commented") == 1
