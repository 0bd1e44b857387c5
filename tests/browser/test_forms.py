"""Forms with cases, fixed fields and times in Chromium, with and without JavaScript."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_inbox import faults, press, site  # noqa: F401
from tests.tasks_inbox.helpers import one_task

pytestmark = pytest.mark.browser

FORM = {
    "required": ["kind"],
    "properties": {
        "kind": {"enum": ["Van", "Bike"]},
        "limit": {"type": "integer", "readOnly": True},
        "insured": {"type": ["boolean", "null"]},
        "seen": {"type": "string", "format": "date-time"},
        "opens": {"type": "string", "format": "time"},
        "owner": {"required": ["name"], "properties": {"name": {"type": "string"}, "land": {"default": "DE"}}},
    },
    "if": {"properties": {"kind": {"const": "Van"}}},
    "then": {"properties": {"part": {"enum": ["Door"]}, "load": {"type": "integer", "default": 900}}},
    "else": {"properties": {"part": {"enum": ["Chain"]}}},
    "unevaluatedProperties": False,
}
DEFAULTS = {"limit": 200, "insured": None, "seen": "2032-11-07T06:20:09.250Z"}


@pytest.mark.parametrize(("scripts", "opens"), [(True, "08:05:00+09:00"), (False, "08:05:00Z")])
def test_a_clerk_sends_what_they_chose_and_nothing_else(api, site, visit, shot, scripts, opens):  # noqa: F811
    task = one_task(api, form=FORM, defaults=DEFAULTS)
    options = {"java_script_enabled": scripts, "timezone_id": "Asia/Tokyo"}
    page = visit(f"{site.url}/inbox/tasks/{task}/", api.member("clerk").name, **options)
    expect(page.get_by_label("Seen")).to_have_value("2032-11-07T15:20:09" if scripts else "2032-11-07T06:20:09")
    expect(page.get_by_label("Limit")).not_to_be_editable()
    page.get_by_label("Van").check()
    page.get_by_label("Part").select_option(label="Door")
    page.get_by_label("Bike").check()
    page.get_by_label("Opens").fill("08:05")
    if scripts:
        expect(page.get_by_label("Part")).to_have_value("")
        expect(page.get_by_label("Load")).to_be_hidden()
        shot(page, "inbox-cases")
        assert not faults(page)
    else:
        press(page, "Done")
        expect(page.get_by_role("alert")).to_contain_text("Part: This does not go with the other answers.")
    page.get_by_label("Part").select_option(label="Chain")
    press(page, "Done")
    assert api.get(f"/tasks/{task}")["data"] == {"kind": "Bike", "part": "Chain", "opens": opens, **DEFAULTS}
