"""What a step gets of a reply, and the bodies that are neither JSON nor a form."""

import json

import pytest

from tests.connectors.support import SECRET, connect, error, result
from tests.support.service import Answer

GET = "http.request", {"path": "a"}
DECLARED = '<?xml version="1.0" encoding="windows-1250"?><town>Třeboň</town>'


@pytest.fixture(autouse=True)
def connection(api, service):
    connect(api, "http", {"base_url": service.url, "username": "ada"}, {"password": "claims", "api_key": SECRET})


@pytest.mark.parametrize(
    ("kind", "content", "body"),
    [
        ("text/xml", DECLARED.encode("cp1250"), DECLARED),
        ("text/xml", "<town>Třeboň</town>".encode("utf-16"), "<town>Třeboň</town>"),
        ('text/csv; charset="ISO-8859-1"', "Orléans;4".encode("latin-1"), "Orléans;4"),
        ("text/plain; charset=utf-8", "OK".encode("utf-8-sig"), "OK"),
        ("application/octet-stream", "stored as \ufffd".encode(), "stored as \ufffd"),
        ("application/json", '["é"]'.encode("utf-16"), ["é"]),
        ("application/json", """["<?xml encoding='latin-1'?>é"]""".encode(), ["<?xml encoding='latin-1'?>é"]),
        ("text/csv", '1,<meta charset="latin1">,é'.encode(), '1,<meta charset="latin1">,é'),
        ("application/pdf", b"", ""),
    ],
)
def test_text_is_decoded_as_it_is_declared(api, service, kind, content, body):
    service.answer("/a", Answer(body=content, headers={"Content-Type": kind}))
    assert result(api, *GET)["body"] == body


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("text/plain", "Orléans".encode("latin-1")),
        ("text/plain; charset=utf-8", b"cut \xc3"),
        ("text/plain; charset=base64", b"\xff"),
    ],
)
def test_what_is_not_text_is_not_passed_off_as_text(api, service, kind, content):
    service.answer("/a", Answer(body=content, headers={"Content-Type": kind}))
    failure = error(api, *GET)
    assert (failure["code"], "not text" in failure["message"]) == ("bad_response", True)
    assert "\ufffd" not in failure["details"]["body"]


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("image/png", b"\x89PNG\r\n"),
        ("application/pdf; charset=ISO-8859-1", b"%PDF-1.7\n%\xe2\xe3"),
        ("application/octet-stream", b"\x1f\x8b\x08"),
    ],
)
def test_what_does_not_claim_to_be_text_is_kept_byte_for_byte(api, service, kind, content):
    service.answer("/a", Answer(body=content, headers={"Content-Type": kind}))
    assert api.send("GET", f"/files/{result(api, *GET)['body']['file']}/content").getvalue() == content


def test_a_303_is_a_result_whatever_its_body_and_other_redirects_say_where_to(api, service):
    service.answer("/a", *(Answer(status, b"See other", {"Location": "/paid/4"}) for status in (303, 307)))
    post = "http.request", {"method": "POST", "path": "a"}
    paid = result(api, *post)
    assert (paid["status"], paid["headers"]["location"]) == (303, "/paid/4")
    moved = error(api, *post)
    assert (moved["details"]["location"], "/paid/4" in moved["message"]) == ("/paid/4", True)
    assert service.paths() == ["/a", "/a"]


def test_cookies_are_in_no_result_and_no_error(api, service):
    service.answer("/a", *(Answer(status, {}, {"Set-Cookie": "session=live"}) for status in (200, 302, 400)))
    assert "live" not in json.dumps([result(api, *GET), error(api, *GET), error(api, *GET)])


@pytest.mark.parametrize(
    ("headers", "kind", "content"),
    [
        ({}, "text/plain; charset=utf-8", 'é,"b"\r\n'.encode()),
        ({"content-type": "text/csv"}, "text/csv", 'é,"b"\r\n'.encode()),
        ({"Content-Type": "text/csv; charset=latin-1"}, "text/csv; charset=latin-1", b'\xe9,"b"\r\n'),
    ],
)
def test_a_body_is_sent_as_it_is(api, service, headers, kind, content):
    service.answer("/a", Answer(body={}))
    result(api, "http.request", {"method": "POST", "path": "a", "headers": headers, "body": 'é,"b"\r\n'})
    assert (service.received[0].headers["Content-Type"], service.received[0].body) == (kind, content)


def test_a_password_that_is_an_ordinary_word_leaves_a_good_reply_alone(api, service):
    body = {"team": "claims", "claims": ["claims", "Two claims are open."]}
    service.answer("/a", Answer(body=body, headers={"Location": "/claims/4"}))
    got = result(api, *GET)
    assert (got["body"], got["headers"]["location"], "redacted" in got) == (body, "/claims/4", False)


def test_an_echoed_secret_is_replaced_and_the_result_says_where(api, service):
    body = {"password": "claims", "log": ["fine", "user=ada&password=claims"], "sent": f"key {SECRET}"}
    service.answer("/a", Answer(body=body), Answer(401, {"why": "claims is wrong"}))
    got = result(api, *GET)
    assert got["body"] == {
        "password": "[secret]",
        "log": ["fine", "user=ada&password=[secret]"],
        "sent": "key [secret]",
    }
    assert got["redacted"] == ["body.password", "body.log[1]", "body.sent"]
    assert error(api, *GET)["details"]["body"] == {"why": "[secret] is wrong"}
