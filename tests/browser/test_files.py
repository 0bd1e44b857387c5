"""The upload control in Chromium."""

import io
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.test_inbox import faults as axe_faults
from tests.browser.test_inbox import press
from tests.files.helpers import content
from workflows.documents import pdf
from workflows.models import Workflow

pytestmark = pytest.mark.browser

CLAIM = """
id: claim
input_schema:
  properties: {report: {format: file, title: Report}}
steps:
  - id: check
    kind: task
    roles: [claims]
    next: pay
    form:
      required: [photo, amount]
      properties:
        photo: {format: file, title: Photo of the damage, accept: image/*, maxSize: 50 kB}
        bills: {type: array, title: Bills, items: {format: file, accept: [application/pdf, text/csv]}}
        amount: {type: integer}
  - {id: pay, kind: task, roles: [finance, claims]}
"""


def chosen(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


@pytest.fixture
def photo():
    Image.radial_gradient("L").resize((400, 300)).save(png := io.BytesIO(), "PNG")
    return chosen("Střecha <b>.png", png.getvalue())


@pytest.mark.parametrize("width", [1360, 390])
def test_a_clerk_uploads_files_that_outlast_a_reload_and_errors_and_reach_the_next_team(
    api, site, visit, shot, photo, width
):
    run, bill = api.run(CLAIM), chosen("bill.pdf", pdf.typeset("# Bill\n\nOne roof", "Bill", "A4"))
    window = {"viewport": {"width": width, "height": 900}}
    page = visit(f"{site.url}/inbox/tasks/{api.task(run, 'check')}/", api.member("ann", "claims").name, **window)
    picker = page.get_by_label("Photo of the damage")
    for wrong, why in [(chosen("big.png", bytes(50_001)), "big.png is larger than 50 kB."), (bill, "bill.pdf was not")]:
        picker.set_input_files(wrong)
        expect(page.locator(".upload .fault")).to_contain_text(why)
    picker.set_input_files(photo)
    page.get_by_label("Bills").set_input_files([bill, chosen("wrong.csv", b"1"), chosen("sums.csv", b"2")])
    page.get_by_label("Remove wrong.csv").click()
    expect(page.get_by_role("link", name="sums.csv")).to_be_visible()
    expect(page.get_by_text("Draft saved")).to_be_visible()
    page.reload()
    press(page, "Done")
    expect(page.get_by_role("alert")).to_contain_text("Amount")
    expect(page.locator(".upload a")).to_have_text([photo["name"], "bill.pdf", "sums.csv"])
    page.locator(".upload img").scroll_into_view_if_needed()
    expect(page.locator(".upload img")).to_have_js_property("naturalWidth", 400)
    expect(page.locator("iframe[title='bill.pdf']")).to_be_visible()
    shot(page, f"files-form-{width}")
    page.get_by_label("Remove bill.pdf").click()
    assert not axe_faults(page)
    page.get_by_label("Amount").fill("5")
    press(page, "Done")
    data = api.steps(run, "check")[0]["output"]["data"]
    assert (content(api, data["photo"]), [each["name"] for each in data["bills"]]) == (photo["buffer"], ["sums.csv"])
    page.goto(f"{site.url}/inbox/tasks/{api.task(run, 'pay')}/")
    with page.expect_download() as download:
        page.get_by_role("link", name="sums.csv").first.click()
    assert download.value.path().read_bytes() == b"2"
    shot(page, f"files-entered-{width}")
    assert not axe_faults(page)
    (done,) = api.list(f"/tasks?run={run}&status=completed")
    page = visit(
        f"{site.url}/admin/tasks_inbox/task/{done['id']}/change/", api.member("v", access="viewer").name, **window
    )
    expect(page.locator(".file a")).to_have_text([photo["name"], "sums.csv"])
    shot(page, f"files-portal-task-{width}")


def test_a_start_form_waits_for_its_upload_and_says_when_that_fails(api, site, visit, shot, photo):
    api.publish(CLAIM)
    operator, held = api.member("olga", access="operator"), []
    page = visit(
        f"{site.url}/admin/workflows/workflow/{Workflow.objects.of(api.tenant).get().pk}/start/", operator.name
    )
    page.route("**/inbox/files/?*", lambda route: held.append(route))
    for finish in ("abort", "continue_"):
        with page.expect_request("**/inbox/files/?*"):
            page.get_by_label("Report").set_input_files(photo)
        page.get_by_role("button", name="Start").click()
        shot(page, "files-start")
        getattr(held.pop(), finish)()
        if finish == "abort":
            expect(page.locator(".news")).to_have_text(re.compile(f"^{photo['name']} was not uploaded"))
            assert api.list("/runs") == []
    expect(page.locator(".sw-card", has_text="Files").get_by_role("link", name=photo["name"])).to_be_visible()
    shot(page, "files-run")
    (run,) = api.list("/runs")
    assert content(api, api.get(f"/runs/{run['id']}")["input"]["report"]) == photo["buffer"]
