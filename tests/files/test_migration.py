import hashlib
import os
import uuid
from importlib import import_module

from django.apps import apps
from django.db import connection, transaction

from tests.files.helpers import TWO_TEAMS, content, errors

MIGRATION = import_module("tasks_inbox.migrations.0004_attachments_are_files")
OLD = """
    CREATE TEMPORARY TABLE tasks_inbox_attachment ON COMMIT DROP AS
    SELECT %s::uuid AS id, %s AS tenant_id, %s::uuid AS task_id, 'a.pdf' AS name, %s::bytea AS content,
           'left' AS added_by, now() AS added_at
"""


def test_a_stored_attachment_is_whole_and_keeps_exactly_its_readers(api):
    clerk, payer, viewer = api.member("a", "claims"), api.member("b", "finance"), api.member("v", access="viewer")
    run, old, stored = api.run(TWO_TEAMS), str(uuid.uuid4()), os.urandom(600_000)
    task = api.task(run, "check")
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute(OLD, [old, api.tenant, task, stored])
        for statement in MIGRATION._MOVE:
            cursor.execute(statement)
        MIGRATION._name_types(apps, None)
    clerk.finish(run, "check")
    file = clerk.get(f"/files/{old}")
    assert (file["content_type"], file["sha256"]) == ("application/pdf", hashlib.sha256(stored).hexdigest())
    assert [content(each, file) for each in (clerk, viewer, payer)] == [stored, stored, 404]
    assert [len(each.list(f"/cases/{run}/files")) for each in (clerk, payer)] == [1, 0]
    answer = {"data": {"a": file}}
    assert errors(payer, f"/tasks/{api.task(run, 'pay')}/complete", answer) == [("data.a", "unknown_file")]
