"""Forms that change as they are filled in: on a task's page, on a public form and in the portal."""

import json

import pytest
import yaml
from django.urls import reverse
from playwright.sync_api import expect

from tests.browser.test_inbox import PHONE, clerk, faults, press, site  # noqa: F401
from tests.tasks_inbox.test_form_features import EXPENSES, open_expenses
from workflows.models import Workflow

pytestmark = pytest.mark.browser


def test_a_clerk_sees_fields_and_totals_follow_their_answers(api, service, site, visit, clerk, shot):  # noqa: F811
    run = open_expenses(api, service)
    page = visit(f"{site.url}/inbox/tasks/{(task := api.task(run, 'enter'))}/", clerk.name, locale="de-DE")
    iban, reason, total = (page.get_by_label(label) for label in ("IBAN", "Reason", "Total"))
    expect(iban).to_be_hidden()
    page.get_by_label("Yard").check()
    page.get_by_label("Count", exact=True).fill("3")
    page.get_by_label("Price").fill("400,5")
    expect(total).to_have_text("1.201,50 EUR")
    expect(page.get_by_label("Price")).to_be_focused()
    reason.fill("A new saw")
    page.get_by_label("Transfer").check()
    page.get_by_label("Advance").fill("10,5")
    page.get_by_label("Currency").select_option(label="JPY")
    expect(page.get_by_role("group", name="Payment").get_by_label("IBAN")).to_be_visible()
    press(page, "Done")
    expect(page.get_by_role("alert")).to_contain_text("IBAN: This field is required.")
    expect(page.get_by_label("Advance")).to_have_accessible_description(
        "This has more decimal places than its currency."
    )
    for look, size in (("desk", page.viewport_size), ("phone", PHONE["viewport"])):
        page.set_viewport_size(size)
        shot(page, f"inbox-live-{look}")
        assert faults(page) == []

    iban.fill("DE1")
    page.get_by_label("Cash").check()
    page.get_by_label("Count", exact=True).fill("2")
    page.get_by_label("Currency").select_option(label="EUR")
    expect(reason).to_be_hidden()
    expect(iban).to_be_hidden()
    press(page, "Done")
    assert api.get(f"/tasks/{task}")["data"] == {
        "centre": "C2",
        "lines": [{"count": 2, "price": 400.5, "cost": 801}],
        "total": 801,
        "paid_by": "cash",
        "advance": {"amount": 10.5, "currency": "EUR"},
    }
    page.go_back()
    expect(page.get_by_role("region", name="What was entered")).to_contain_text("Advance10,50 EUR")


@pytest.mark.parametrize("where", ["public", "portal"])
def test_a_start_form_follows_its_answers_too(api, site, visit, shot, where):  # noqa: F811
    schema = yaml.safe_load(EXPENSES)["steps"][0]["form"]
    schema["properties"]["centre"] = {"enum": ["C1"], "default": "C1"}
    definition = {"id": "claim", "public": True, "input_schema": schema, "steps": [{"id": "a", "kind": "task"}]}
    api.publish(json.dumps(definition))
    if where == "public":
        page = visit(site.url + reverse("guests:form", args=[api.tenant, "claim"]), **PHONE)
    else:
        workflow = Workflow.objects.of(api.tenant).get().pk
        page = visit(f"{site.url}/admin/workflows/workflow/{workflow}/start/", api.member("op", access="operator").name)
    expect(page.get_by_label("IBAN")).to_be_hidden()
    page.get_by_label("Price").fill("7.25")
    page.get_by_label("Transfer").check()
    page.get_by_label("IBAN").fill("DE1")
    expect(page.get_by_label("Total")).to_contain_text("7.25 EUR")
    shot(page, f"live-start-{where}")
    assert api.list("/runs") == []
    press(page, "Send" if where == "public" else "Start")
    (run,) = api.list("/runs")
    assert api.get(f"/runs/{run['id']}")["input"]["total"] == 7.25
