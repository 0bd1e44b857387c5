"""Who a name means, and what still opens an account after a change."""

import uuid
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client

from tasks_inbox.models import Task
from tests.support.api import PASSWORD, Api
from tests.tasks_inbox.helpers import one_task
from workflows.models import Member
from workflows.testing import Refused, Sandbox

NEW = "a new and long password"


def signs_in(name, password=PASSWORD):
    return Client().post("/login/", {"username": name, "password": password}).status_code == 302


def twin(api, name):
    """As the database may hold from before names were matched in any case."""
    Member.objects.create(tenant_id=api.tenant, user=User.objects.create_user(name, password=NEW))
    return Api(api.post("/tokens", {"username": name})["token"], name, api.tenant)


def test_deactivating_ends_every_session_for_good(api):
    ann, bob = api.member("ann"), api.member("bob")
    laptop, phone, others = ann.pages(), ann.pages(), bob.pages()
    api.patch(f"/members/{ann.name}", {"active": False})
    laptop.post("/password/", {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW})
    api.patch(f"/members/{ann.name}", {"active": True})
    assert [each.get("/inbox/").status_code for each in (laptop, phone, others)] == [302, 302, 200]
    assert (signs_in(ann.name), signs_in(ann.name, NEW)) == (True, False)


@pytest.mark.parametrize("login", [{}, {"password": NEW}])
def test_another_tenants_username_is_refused_unless_that_person_is_chosen(api, login):
    ann, other, root = api.member("ann"), Api.new_tenant(), Api.superuser()
    asked = {"username": ann.name, "tenant": other.tenant, **login}
    founding = {"id": f"t{uuid.uuid4().hex}", "admin": ann.name, **login}
    for reply in (root.send("POST", "/members", asked), root.send("POST", "/tenants", founding)):
        assert (reply.status_code, reply.json()["code"]) == (409, "username_taken")
    assert other.send("POST", "/members", {"username": ann.name, "existing": True}).status_code == 403
    root.post("/members", asked | {"existing": True})
    assert (signs_in(ann.name), signs_in(ann.name, NEW)) == (False, bool(login))


def test_joining_ends_the_address_and_sessions_that_an_admin_gave_but_not_ones_own_password(api):
    ann, bob, other = api.member("ann", email="admin@example.com"), api.member("bob"), Api.new_tenant()
    session = ann.pages()
    bob.pages().post("/password/", {"old_password": PASSWORD, "new_password1": NEW, "new_password2": NEW})
    for person in (ann, bob):
        Api.superuser().post("/members", {"username": person.name, "tenant": other.tenant, "existing": True})
    assert other.get(f"/members/{ann.name}")["email"] == ""
    assert session.get(f"/t/{other.tenant}/inbox/").status_code == 302
    assert signs_in(bob.name, NEW)


def test_a_name_is_matched_in_any_case(api):
    ann, bob = api.member("änn"), api.member("bob")
    loud = ann.name.upper()
    assert api.send("POST", "/members", {"username": loud}).status_code == 409
    assert signs_in(loud)
    assert api.get(f"/members/{loud}")["username"] == api.post("/tokens", {"username": loud})["username"] == ann.name
    task = one_task(api, assignee=loud)
    assert [each["id"] for each in api.list(f"/tasks?assignee={loud}")] == [task]
    assert api.post(f"/tasks/{task}/assign", {"user": bob.name.upper()})["assignee"] == bob.name
    away = {"username": loud, "substitute": bob.name.upper(), "start": "2040-01-01", "end": "2040-01-02"}
    assert ann.post("/absences", away)["substitute"] == bob.name
    assert ann.send("POST", "/absences", away | {"substitute": ann.name}).status_code == 400


def test_exclude_bars_a_name_in_another_case_even_of_a_later_member(api):
    ann, later = api.member("ann", access="viewer"), f"later-{api.tenant}"
    task = one_task(api, exclude=[ann.name.upper(), later.upper()])
    assert ann.send("POST", f"/tasks/{task}/complete", {}).status_code == 403
    api.post("/members", {"username": later})
    assert later in api.get(f"/tasks/{task}")["excluded"]
    run = Sandbox("{id: w, steps: [{id: a, kind: task, exclude: [CLERK-A]}]}").start("w")
    with pytest.raises(Refused):
        run.task().complete(by="clerk-a")


def test_the_upgrade_bars_whom_an_open_task_names_in_another_case(api):
    ann, task = api.member("ann"), one_task(api)
    Task.objects.filter(id=task).update(excluded=[ann.name.upper()])
    import_module("tasks_inbox.migrations.0003_exclude_in_any_case")._respell(apps, None)
    assert ann.name in api.get(f"/tasks/{task}")["excluded"]


def test_two_names_that_already_differ_only_in_case_stay_apart(api):
    ann = api.member("ann")
    other = twin(api, ann.name.upper())
    assert (signs_in(ann.name), signs_in(other.name), signs_in(other.name, NEW)) == (True, False, True)
    assert api.get(f"/tasks/{one_task(api, exclude=[other.name])}")["excluded"] == [other.name]
    assert set(api.get(f"/tasks/{one_task(api, exclude=[ann.name.title()])}")["excluded"]) == {ann.name, other.name}


def test_a_persons_token_expires_unless_it_is_asked_not_to(api, clock):
    ann, robot = api.member("ann"), api.post("/members", {"username": f"robot-{api.tenant}"})["username"]
    assert api.post("/tokens", {"username": robot})["expires_at"] is None
    assert api.post("/tokens", {"username": ann.name, "expires_at": None})["expires_at"] is None
    ann.token = api.post("/tokens", {"username": ann.name})["token"]
    clock.advance("89d")
    assert ann.send("GET", "/me").status_code == 200
    clock.advance("2d")
    assert ann.send("GET", "/me").status_code == 401
