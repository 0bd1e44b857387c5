"""`docs/integrators/webhooks.md` is true: its examples work, and it names every event."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from django.test import Client

from connectors.webhooks import outbox
from tests.connectors.webhooks.helpers import github_headers
from tests.support.bus import work

PAGE = (Path(__file__).parents[3] / "docs/integrators/webhooks.md").read_text()


def test_the_examples_work_in_their_order(api, service):
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE.replace("https://erp.example.com", service.url), re.S):
        if language == "yaml":
            api.publish(text)
            work()
        else:
            method, path, body = re.split(r"\s", text, maxsplit=2)
            assert api.send(method, path, body.encode()).status_code in (200, 201), text
    body = b'{"action": "opened", "sender": {"type": "User"}, "issue": {"number": 7}}'
    path = urlsplit(api.list("/subscriptions?workflow=triage")[0]["url"]).path
    Client().post(path, body, "application/json", headers=github_headers(body, "a long random text"))
    api.output(api.start("announce", order="SO-1"))
    sent = {each.json["type"]: each.json["data"] for each in service.received}
    assert (sent["task.created"]["title"], sent["order.shipped"]) == ("Triage issue 7", {"order": "SO-1"})


def test_every_event_is_listed():
    assert [name for name in outbox.EVENTS if f"`{name}`" not in PAGE] == []
