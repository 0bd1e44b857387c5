import re
import runpy
import secrets

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from tests.support.api import PASSWORD
from tests.support.processes import ROOT

PUBLIC = "https://stepwell.example.com"


def security(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return {name: value for name, value in runpy.run_path(str(ROOT / "config/security.py")).items() if name.isupper()}


@pytest.fixture
def production(api, settings, monkeypatch):
    for name, value in security(monkeypatch, STEPWELL_PUBLIC_URL=PUBLIC).items():
        setattr(settings, name, value)
    settings.STEPWELL_PUBLIC_URL, settings.ALLOWED_HOSTS = PUBLIC, [*settings.ALLOWED_HOSTS, "testserver"]


def test_djangos_deployment_checks_pass_with_an_https_address_and_a_random_key(processes):
    variables = {"STEPWELL_SECRET_KEY": secrets.token_urlsafe(48)}
    variables |= {"STEPWELL_PUBLIC_URL": PUBLIC, "DJANGO_SETTINGS_MODULE": "config.settings"}
    code, output = processes.finish("check", "--deploy", "--fail-level", "WARNING", **variables)
    assert (code, "no issues" in output) == (0, True), output


@pytest.mark.parametrize(
    "proxied",
    [
        {"Host": "stepwell.example.com", "X-Forwarded-Proto": "https"},
        {"Host": "web:8000", "X-Forwarded-Proto": "https"},
        {"Host": "stepwell.example.com"},
    ],
    ids=["usual", "rewrites the host", "says nothing"],
)
def test_behind_a_proxy_signing_in_works_and_links_and_cookies_are_for_https(api, production, proxied):
    ada, browser = api.member("ada").name, Client(enforce_csrf_checks=True, headers=proxied)
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/login/").text)[1]
    form = {"username": ada, "password": PASSWORD, "csrfmiddlewaretoken": token}
    assert browser.post("/login/", form, headers={"Origin": "https://elsewhere.example"}).status_code == 403
    reply = browser.post("/login/", form, headers={"Origin": PUBLIC})
    assert (reply.status_code, reply["Strict-Transport-Security"]) == (302, "max-age=31536000; includeSubDomains")
    assert {(cookie["secure"], cookie["samesite"]) for cookie in reply.cookies.values()} == {(True, "Lax")}
    assert api.send("GET", "/members?limit=1", headers=proxied).json()["next"].startswith(f"{PUBLIC}/api/v1/members?")


def test_plain_http_at_the_proxy_is_redirected_but_probes_and_direct_requests_are_served(api, production):
    plain = Client(headers={"Host": "stepwell.example.com", "X-Forwarded-Proto": "http"})
    assert (plain.get("/login/?a=1").url, plain.get("/readyz").status_code) == (f"{PUBLIC}/login/?a=1", 200)
    api.member("ada")
    direct = api.send("GET", "/members?limit=1", headers={"Host": "127.0.0.1:8000"})
    assert direct.json()["next"].startswith("http://127.0.0.1:8000/")
    assert api.refusal("GET", "/me", headers={"Host": "elsewhere.example"}) == (400, "unknown_host")


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("192.0.2.9", "198.51.100.1", "192.0.2.9"),
        ("10.0.0.1", "198.51.100.1, 192.0.2.9, 10.0.0.2", "192.0.2.9"),
        ("::ffff:10.0.0.1", "[2001:db8::1]:443", "2001:db8::1"),
        ("10.0.0.1", "192.0.2.9:51234", "192.0.2.9"),
        ("10.0.0.1", "nonsense", "10.0.0.1"),
    ],
)
def test_only_a_trusted_proxy_is_believed_about_the_client(api, settings, monkeypatch, peer, forwarded, client):
    trusted = security(monkeypatch, STEPWELL_TRUSTED_PROXIES="10.0.0.0/8")["STEPWELL_TRUSTED_PROXIES"]
    settings.STEPWELL_TRUSTED_PROXIES = trusted
    api.pages().post("/logout/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)
    assert api.list("/audit?action=signed_out")[0]["address"] == client


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"STEPWELL_TRUSTED_PROXIES": "proxy"}, "STEPWELL_TRUSTED_PROXIES"),
        ({"STEPWELL_RATE_LIMITS": "tokens=5"}, "STEPWELL_RATE_LIMITS"),
        ({"STEPWELL_OIDC_ISSUER": "https://id.example.com"}, "STEPWELL_OIDC_CLIENT_ID"),
        (
            {f"STEPWELL_OIDC_{name}": "http://id.example.com" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")},
            "https",
        ),
    ],
)
def test_a_bad_setting_is_refused_by_name(monkeypatch, variables, named):
    with pytest.raises(ImproperlyConfigured, match=named):
        security(monkeypatch, **variables)


def test_a_cookie_opens_no_api_route_and_a_token_no_page(api):
    assert api.pages().get("/api/v1/runs").status_code == 401
    assert Client(headers={"Authorization": f"Bearer {api.token}"}).get("/inbox/").status_code == 302


def test_the_docs_give_the_real_limits(monkeypatch):
    rows = re.findall(
        r"^\| `(\w+)` \|.*\| ([0-9]+) \|$", (ROOT / "docs/operators/security.md").read_text(), re.MULTILINE
    )
    assert {name: int(rate) for name, rate in rows} == security(monkeypatch)["STEPWELL_RATE_LIMITS"]
    changed = security(monkeypatch, STEPWELL_RATE_LIMITS="token=200,stranger=20")["STEPWELL_RATE_LIMITS"]
    assert (changed["token"], changed["stranger"], changed["session"]) == (200, 20, 100)
