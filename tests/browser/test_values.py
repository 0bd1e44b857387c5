"""Values that JavaScript's numbers would spoil."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.test_inbox import press

pytestmark = pytest.mark.browser

VALUES = {"customer": "Infinity Ltd", "policy": 1234567890123456789, "big": 1e22}
CHECK = """
id: check
steps:
  - id: check
    kind: task
    payload: ${ input }
    defaults: ${ input }
    form: {type: object, properties: {customer: {type: string}, policy: {type: integer}, big: {type: number}}}
    set: {sent: "${ result.data }"}
"""


def test_awkward_values_are_shown_and_sent_back_unchanged(api, site, visit):
    run = api.run(CHECK, **VALUES)
    page = visit(f"{site.url}/inbox/tasks/{api.task(run, 'check')}/", api.member("clerk").name)
    details = page.get_by_role("region", name="Details")
    expect(details).to_contain_text("Infinity Ltd")
    assert "1234567890123456789" in details.inner_text().replace(",", "")
    press(page, "Done")
    assert json.dumps(api.output(run)["sent"], sort_keys=True) == json.dumps(VALUES, sort_keys=True)
