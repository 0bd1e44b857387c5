from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from django.contrib.sessions.models import Session
from django.db import connection
from django.test import Client

from tests.support.api import PASSWORD, Api
from workflows.access import throttle
from workflows.models.access import SignInAttempt

NEW = "four quite unrelated words"


def attempt(name, password="wrong", address="192.0.2.1", client=None):
    return (client or Client()).post("/login/", {"username": name, "password": password}, REMOTE_ADDR=address)


def test_five_wrong_passwords_stop_even_the_right_one_until_the_oldest_has_aged(api, clock):
    ada = api.member("ada").name
    assert [attempt(ada).status_code for _ in range(5)] == [200] * 5
    clock.advance("5m")
    refused = attempt(ada, PASSWORD)
    assert (refused.status_code, "Try again in 10 minutes" in refused.text) == (429, True)
    assert 540 < int(refused["Retry-After"]) <= 600
    assert attempt(ada, PASSWORD, "192.0.2.2").status_code == 302
    clock.advance("10m")
    assert attempt(ada, PASSWORD).status_code == 302
    assert not SignInAttempt.objects.exists()


def test_an_unknown_username_is_answered_alike_and_stored_nowhere():
    replies = [attempt("my-password-by-mistake") for _ in range(6)]
    assert [reply.status_code for reply in replies] == [200] * 5 + [429]
    assert "The username or the password is wrong" in replies[0].text
    assert "mistake" not in str(list(SignInAttempt.objects.values()))


def test_guesses_from_many_addresses_stop_but_lock_out_no_browser_that_has_signed_in(api):
    ada, laptop, others = api.member("ada").name, Client(), Client()
    attempt(ada, PASSWORD, client=laptop)
    attempt(api.member("bob").name, PASSWORD, client=others)
    statuses = [attempt(ada, address=f"192.0.2.{host}").status_code for host in range(throttle.PER_ACCOUNT + 1)]
    assert statuses == [200] * throttle.PER_ACCOUNT + [429]
    assert attempt(ada, PASSWORD, client=others).status_code == 429
    assert attempt(ada, PASSWORD, client=laptop).status_code == 302
    api.patch(f"/members/{ada}", {"password": NEW})
    assert attempt(ada, NEW).status_code == 302


def test_one_network_cannot_try_many_accounts(monkeypatch):
    monkeypatch.setattr(throttle, "PER_ADDRESS", 3)
    assert [attempt(f"user{n}", address=f"2001:db8::{n}").status_code for n in range(4)] == [200, 200, 200, 429]


def test_guesses_that_arrive_at_once_are_held_to_the_limit(api):
    ada = api.member("ada").name

    def guess(_):
        try:
            return attempt(ada).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(guess, range(12))) == [200] * 5 + [429] * 7


@pytest.mark.servers
def test_the_limit_holds_across_nodes(api, processes):
    ada, nodes = api.member("ada").name, [processes.serve("web", STEPWELL_ADMIN_TOKEN=None) for _ in range(2)]

    def guess(node, password):
        browser = requests.Session()
        token = browser.get(f"{node.url}/login/").cookies["stepwell_csrf"]
        form = {"username": ada, "password": password, "csrfmiddlewaretoken": token}
        return browser.post(f"{node.url}/login/", form).status_code

    assert [guess(nodes[turn % 2], "wrong") for turn in range(5)] == [200] * 5
    assert [guess(node, PASSWORD) for node in nodes] == [429, 429]


def test_signing_in_and_out_and_failing_to_are_audited_with_the_address(api):
    ada, client = api.member("ada").name, Client()
    attempt(ada, "hunter2")
    attempt(ada, PASSWORD, client=client)
    client.post("/logout/")
    entries = api.list(f"/audit?target=member+{ada}")[:3]
    assert [(entry["action"], entry["actor"], entry["address"]) for entry in entries] == [
        ("signed_out", ada, "127.0.0.1"),
        ("signed_in", ada, "192.0.2.1"),
        ("sign_in.failed", None, "192.0.2.1"),
    ]
    assert "hunter2" not in str(entries)


def test_anyone_changes_their_own_password_which_ends_their_other_sessions(api):
    ada = api.member("ada")
    here, elsewhere = ada.pages(), ada.pages()

    def change(old, new):
        return here.post("/password/", {"old_password": old, "new_password1": new, "new_password2": new})

    assert "too short" in change(PASSWORD, "short").text
    assert change(PASSWORD, NEW).status_code == 302
    assert (here.get("/inbox/").status_code, elsewhere.get("/inbox/").status_code) == (200, 302)
    assert api.list("/audit?action=password.changed")[0]["actor"] == ada.name
    assert [change("wrong", PASSWORD).status_code for _ in range(6)] == [200] * 5 + [429]


def test_a_deactivated_member_is_out_at_once(api):
    ada = api.member("ada", access="admin")
    pages = ada.pages()
    api.patch(f"/members/{ada.name}", {"active": False})
    assert (pages.get("/inbox/").status_code, pages.get("/admin/").status_code) == (302, 302)
    assert "This account is deactivated" in attempt(ada.name, PASSWORD).text


def test_there_is_no_default_password(api):
    assert {attempt("admin", guess).status_code for guess in ("admin", "password", "stepwell", "")} == {200}
    assert {attempt(api.name, guess).status_code for guess in (api.name, "None", "")} == {200}
    assert Api("", "", "").refusal("GET", "/runs") == (401, "unauthenticated")


def test_signing_in_sweeps_away_expired_sessions(api):
    Session.objects.create(session_key="long-gone", expire_date="2000-01-01T00:00:00Z")
    live = api.pages()
    attempt(api.member("ada").name, PASSWORD)
    assert (Session.objects.filter(pk="long-gone").exists(), live.get("/inbox/").status_code) == (False, 200)
