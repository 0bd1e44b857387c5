"""The examples in the pages about tasks and the inbox are true."""

import json
import re
from pathlib import Path

from tests.forms.test_numbers import read
from tests.tasks_inbox.helpers import try_to

DOCS = Path(__file__).parents[2] / "docs"
PAGE, INBOX = ((DOCS / name).read_text(encoding="utf-8") for name in ("authors/tasks.md", "operators/inbox.md"))
REFUND, BOARD, CALENDAR = re.findall(r"^```\w+\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


def test_the_refund_needs_an_amount_and_two_people(api, ann, bob):
    api.post("/calendars", json.loads(CALENDAR))
    run = api.run(REFUND, order="SO-1", customer="Fernhollow Books")
    assert try_to(ann, "complete", api.task(run, "review"), outcome="approve") == (400, "invalid_input")
    assert ann.finish(run, "review", "approve", amount=20)["title"] == "Refund SO-1"
    assert ann.open_tasks(run) == []
    bob.finish(run, "confirm")
    assert api.settled(run)["status"] == "completed"


def test_two_of_the_board_decide(api):
    run, statuses = api.run(BOARD), []
    for _ in range(2):
        api.member("director", "board").finish(run, "vote", "agree")
        statuses.append(api.settled(run)["status"])
    assert statuses == ["waiting", "completed"]


def test_numbers_are_read_as_the_table_says():
    rows = re.findall(r"^\| `([0-9., ]+)` \| (\S+) \| (\S+) \| (\S+) \|$", INBOX, re.MULTILINE)
    assert len(rows) == 6
    for typed, *said in rows:
        expected = [None if cell == "refused" else float(cell) for cell in said]
        assert [read(typed, language) for language in ("en", "de", "fr")] == expected
