import json

import pytest

from tests.queries.helpers import QUICK, RUNS, sheet, three_cases
from workflows.queries import paging, spreadsheet


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "\u200b=1", "\uff1d1", "'a"])
def test_text_that_could_run_as_a_formula_gets_an_apostrophe(text):
    assert spreadsheet.cell(text) == f"'{text}"


@pytest.mark.parametrize("value", ["a=b", "Zoë", "", -1, 1234567890123456789])
def test_other_text_and_numbers_stay_as_they_are(value):
    assert spreadsheet.cell(value) == value


def test_an_export_has_all_that_match_and_keeps_text_as_text(api, monkeypatch):
    monkeypatch.setattr(paging, "_BATCH", 2)
    api.publish(QUICK)
    keys = ['=HYPERLINK("a")', 'one, "two"\nthree', "Zoë <b>", "@x", "plain"]
    runs = [api.start("quick", key=key) for key in keys]
    exported = sheet(api.pages().get(f"{RUNS}?workflow=quick&format=csv"))[::-1]
    assert [row["id"] for row in exported] == runs
    assert [row["business_key"] for row in exported] == [f"'{keys[0]}", *keys[1:3], "'@x", "plain"]
    served = sheet(api.send("GET", "/runs?workflow=quick&format=csv&limit=1"))[::-1]
    assert [json.loads(row["business_reference"])["key"] for row in served] == keys
    assert api.refusal("GET", "/runs?format=xlsx") == (400, "invalid_input")


def test_a_list_without_columns_of_its_own_exports_what_it_shows(api):
    api.publish(QUICK + '\nname: "=1 & <b>"')
    (row,) = sheet(api.pages().get("/admin/workflows/workflow/?format=csv"))
    assert (row["Name"], row["Status"]) == ("'=1 & <b>", "published")


def test_an_export_shows_no_more_than_its_list(api, service):
    run = three_cases(api, service)[1]
    api.post(f"/tasks/{api.task(run, 'ask')}/assign", {"roles": ["legal"]})
    member = api.member("clerk")
    assert sheet(member.send("GET", "/tasks?format=csv&status=open")) == []
    assert len(sheet(api.send("GET", "/tasks?format=csv&status=open"))) == 1
    assert member.refusal("GET", "/runs?format=csv") == (403, "forbidden")
    assert [row["type"] for row in sheet(api.send("GET", f"/runs/{run}/events?format=csv"))] == api.history(run)


def test_a_list_that_has_no_pages_is_a_spreadsheet_too(api, service):
    three_cases(api, service)
    api.post("/members", {"username": f"{api.name}-clerk", "roles": ["legal"]})
    for address in ("/incidents/groups", "/roles", "/jobs", "/bulk-actions/kinds"):
        served, exported = api.list(address), sheet(api.send("GET", f"{address}?format=csv"))
        assert [list(row) for row in exported] == [list(row) for row in served] != [], address
        assert api.refusal("GET", f"{address}?format=xlsx") == (400, "invalid_input")
