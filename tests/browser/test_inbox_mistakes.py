"""The inbox loses nothing and claims nothing untrue, through reloads, old tabs, lost connections and colleagues."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect

from tests.browser.test_inbox import PHONE, clerk, faults, follow, press, site  # noqa: F401
from tests.tasks_inbox.helpers import events, one_task, start

pytestmark = pytest.mark.browser

ZIP = {"type": "string", "title": "Postcode", "pattern": "^[0-9]{5}$"}
STOP = {"title": "Stop", "properties": {"zip": ZIP, "nights": {"type": "integer", "default": 1}}}
TRIP = {
    "properties": {
        "cost": {"type": "number"},
        "note": {"type": "string"},
        "by": {"title": "Travelled by", "oneOf": [{"const": "T1", "title": "Night train"}]},
        "stops": {"type": "array", "items": STOP},
        "host": {
            "required": ["name"],
            "properties": {"name": {"type": "string"}, "zip": ZIP | {"title": "Area"}, "land": {"default": "DE"}},
        },
    }
}


@pytest.fixture
def open_task(site, visit, clerk):  # noqa: F811
    return lambda task, who=clerk, **window: visit(f"{site.url}/inbox/tasks/{task}/", who.name, **window)


def second_tab(page):
    tab = page.context.new_page()
    tab.goto(page.url)
    return tab


def type_in(page, label, text):
    with page.expect_response(lambda reply: "do=autosave" in (reply.request.post_data or "")):
        page.get_by_label(label, exact=True).fill(text)
    expect(page.locator("#saved")).to_have_text("Draft saved")


def file(name, size=1):
    return {"name": name, "mimeType": "application/pdf", "buffer": b"x" * size}


def attached(api, task):
    return [each["name"] for each in api.list(f"/tasks/{task}/attachments")]


def test_a_reload_shows_the_corrections_and_the_next_approver_reads_titles(api, open_task, shot):
    run = start(api, {"id": "a", "kind": "task", "form": TRIP, "next": "b"}, {"id": "b", "kind": "task"})
    page = open_task(task := api.task(run, "a"))
    for _ in range(2):
        press(page, "Add to Stops")
    page.get_by_label("Postcode").nth(1).fill("12")
    page.get_by_label("Travelled by").select_option(label="Night train")
    ticket = file("Zu\u0308rich.pdf")  # as a Mac spells it
    page.get_by_label("Files to attach").set_input_files(ticket)
    press(page, "Done")
    expect(page.get_by_role("alert")).to_have_text(
        "The task is not completed yet. Stop 2, Postcode: This is not in the expected format. Write it like 12345."
    )
    page.get_by_label("Postcode").nth(1).fill("80331")
    expect(page.locator("#saved")).to_have_text("Draft saved")
    page.reload()
    expect(page.get_by_label("Postcode").nth(1)).to_have_value("80331")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_label("Files to attach").set_input_files(ticket)
    press(page, "Done")
    assert api.get(f"/tasks/{task}")["data"] == {"by": "T1", "stops": [{"zip": "80331", "nights": 1}]}
    assert attached(api, task) == ["Zürich.pdf"]

    page.goto(page.url + f"tasks/{api.task(run, 'b')}/")
    expect(page.get_by_role("main")).to_contain_text("Travelled byNight trainStopsPostcodeNights803311")
    shot(page, "inbox-titles")


def test_a_reload_right_after_typing_shows_what_was_typed(api, open_task):
    page = open_task(one_task(api, form=TRIP))
    page.context.unroute("**/*")  # a page that is going away sends nothing through a route
    for cost in "123":
        page.get_by_label("Cost").fill(cost)
        page.reload()
        expect(page.get_by_label("Cost")).to_have_attribute("value", cost)
        page.wait_for_load_state()


def test_a_reload_never_presses_a_refused_button_again(api, open_task, clerk):  # noqa: F811
    task, holder = one_task(api, roles=["claims"], form=TRIP), api.member("holder", "claims")
    page = open_task(task)
    holder.post(f"/tasks/{task}/assign")
    press(page, "Done")
    expect(page.get_by_text(f"This task is assigned to {holder.name}.")).to_be_visible()
    holder.post(f"/tasks/{task}/release")
    page.reload()

    api.post(f"/tasks/{task}/assign", {"roles": ["fraud"]})
    press(page, "Done")
    expect(page.get_by_role("heading", level=1)).to_have_text("Not found")
    api.post(f"/tasks/{task}/assign", {"roles": ["claims"]})
    page.reload()
    expect(page.get_by_role("button", name="Done")).to_be_visible()
    assert api.get(f"/tasks/{task}")["status"] == "open"


def test_a_draft_outlasts_a_migration_and_another_language(api, open_task):
    def publish(**more):
        form = {"properties": {"cost": {"type": "number"}, **more}}
        api.publish(json.dumps({"id": "trip", "steps": [{"id": "a", "kind": "task", "form": form}]}))

    publish()
    english = open_task(task := api.task(run := api.start("trip"), "a"), locale="en-GB")
    type_in(english, "Cost", "1,250")
    publish(bank={"type": "string", "default": "Giro"})
    api.post(f"/runs/{run}/migrate")
    press(english, "Done")
    expect(english.get_by_role("alert")).to_contain_text("the task changed while this page was open")
    german = open_task(task, locale="de-DE")
    expect(german.get_by_label("Bank")).to_have_value("Giro")
    press(german, "Done")
    assert api.get(f"/tasks/{task}")["data"] == {"cost": 1250, "bank": "Giro"}


def test_an_older_tab_erases_nothing_and_is_told_what_it_did_not_send(api, open_task, shot):
    page = open_task(task := one_task(api, form=TRIP))
    claiming, deciding = second_tab(page), second_tab(page)
    page.get_by_label("Message to your colleagues").fill("Ask the hotel")
    type_in(page, "Cost", "90")
    claiming.get_by_label("Note").fill("First")
    press(claiming, "Claim")
    expect(claiming.get_by_label("Cost")).to_have_value("90")
    expect(claiming.get_by_label("Message to your colleagues")).to_have_value("Ask the hotel")

    press(deciding, "Done")
    expect(deciding.get_by_role("alert")).to_contain_text("nothing was sent")
    press(deciding, "Done")
    claiming.get_by_label("Note").fill("Second")
    press(claiming, "Done")
    expect(claiming.get_by_role("alert")).to_contain_text("your change was not made")
    expect(claiming.get_by_role("region", name="What you had typed")).to_contain_text("Second")
    shot(claiming, "inbox-not-taken")
    assert api.get(f"/tasks/{task}")["data"] == {"cost": 90, "note": "First"}


def test_on_a_phone_comments_come_first_and_go_with_a_hand_over(api, open_task, clerk, shot):  # noqa: F811
    colleague = api.member("colleague")
    page = open_task(task := one_task(api, assignee=clerk.name, due="47h"), **PHONE)
    expect(page.get_by_text("in 47 hours")).to_be_visible()
    comment = page.get_by_label("Message to your colleagues")
    assert comment.bounding_box()["y"] < page.get_by_role("button", name="Done").bounding_box()["y"]
    comment.fill("Yours now")
    page.get_by_label("Colleague", exact=True).select_option(colleague.name)
    shot(page, "inbox-phone-comment")
    press(page, "Hand over")
    assert events(api, task)[-2:] == [("commented", clerk.name), ("reassigned", clerk.name)]


def test_what_is_typed_offline_is_held_and_then_saved(api, open_task, shot):
    page = open_task(task := one_task(api, form=TRIP), **PHONE)
    page.context.set_offline(True)
    page.get_by_label("Cost").fill("75")
    page.get_by_role("button", name="Done").click()
    expect(page.get_by_role("alert")).to_be_in_viewport()
    assert faults(page) == []
    shot(page, "inbox-offline")
    with page.expect_event("dialog") as prompt:
        page.close(run_before_unload=True)
    assert prompt.value.type == "beforeunload"
    prompt.value.dismiss()

    page.context.set_offline(False)
    expect(page.locator("#saved")).to_have_text("Draft saved")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(second_tab(page).get_by_label("Cost")).to_have_value("75")
    assert api.get(f"/tasks/{task}")["status"] == "open"
    page.context.clear_cookies()
    page.get_by_label("Cost").fill("80")
    expect(page.get_by_role("alert")).to_contain_text("You may have been signed out")


def test_clerks_who_go_on_get_a_task_each(api, site, open_task, clerk):  # noqa: F811
    clerks = [clerk, api.member("other")]
    own = [one_task(api, assignee=each.name) for each in clerks]
    pool = [one_task(api) for _ in range(4)]
    pages = [open_task(task, each) for task, each in zip(own, clerks, strict=True)]
    for page in pages:
        page.get_by_label("Then open the next task").check()
        press(page, "Done")
    assert [page.url.split("/")[-2] for page in pages] == pool[:2]

    forms = [page.evaluate("Object.fromEntries(new FormData(document.forms['task-form']))") for page in pages]
    cookies = [{each["name"]: each["value"] for each in page.context.cookies()} for page in pages]

    def finish(url, form, jar):
        return requests.post(url, form | {"outcome": "done", "file": ""}, cookies=jar).url.split("/")[-2]

    with ThreadPoolExecutor() as at_once:
        assert set(at_once.map(finish, [page.url for page in pages], forms, cookies)) == set(pool[2:])


def test_an_absence_that_would_cover_nothing_is_refused(api, site, visit, clerk, shot):  # noqa: F811
    stranger, colleague = api.member("stranger", "fraud"), api.member("colleague", "claims")
    page = visit(f"{site.url}/inbox/settings/", clerk.name, timezone_id="Europe/Berlin")
    expect(page.get_by_text("Times are in Europe/Berlin")).to_be_visible()

    def enter(substitute, year):
        page.get_by_label("Substitute").select_option(substitute.name)
        page.get_by_label("First day").fill(f"{year}-12-20")
        page.get_by_label("Last day").fill(f"{year}-12-30")

    for substitute, year, cause in (
        (stranger, 2090, "has none of your roles (claims)"),
        (colleague, 2020, "is already over"),
    ):
        enter(substitute, year)
        press(page, "Record the absence")
        expect(page.get_by_text(cause)).to_be_visible()
    assert faults(page) == []
    enter(colleague, 2090)
    page.get_by_role("button", name="Record the absence").dblclick()
    expect(page.get_by_text("20 Dec 2090 – 30 Dec 2090")).to_have_count(1)  # noqa: RUF001
    enter(colleague, 2090)
    press(page, "Record the absence")
    expect(page.get_by_text("is already recorded as the substitute")).to_be_visible()
    shot(page, "inbox-absence-refused")
    assert len(api.list("/absences")) == 1


def test_the_lists_hide_nothing_and_four_eyes_are_explained(api, site, visit, clerk, shot):  # noqa: F811
    first = {"id": "a", "kind": "task", "title": "Check R-1", "next": "b"}
    run = start(api, first, {"id": "b", "kind": "task", "title": "Sign R-1", "distinct_from": ["a"]})
    clerk.finish(run, "a")
    colleague = api.member("colleague")
    one_task(api, title="Post R-1", assignee=colleague.name)
    page = visit(f"{site.url}/inbox/?only=high", clerk.name)
    follow(page, "Done 1")
    expect(page.get_by_role("link", name="Check R-1")).to_be_visible()
    page.goto(f"{site.url}/inbox/?q=R-1")
    expect(page.get_by_role("region", name="Completed tasks").get_by_role("link")).to_have_text(["Check R-1"])
    expect(page.get_by_role("region", name="Open tasks").get_by_role("link")).to_have_text(["Post R-1"])
    shot(page, "inbox-search")
    assert faults(page) == []
    page.goto(f"{site.url}/inbox/tasks/{api.task(run, 'b')}/")
    expect(page.get_by_role("main")).to_contain_text("A colleague must do this The four-eyes rule bars you")
    assert faults(page) == []
