"""Credentials as people give them: among the headers, pasted with white space, or bound for a plain socket."""

import json
from importlib import import_module

import pytest
from django.apps import apps

from connectors import secrets
from connectors.models import Connection
from tests.connectors.support import SECRET, connect, error, refused_paths, result
from tests.support.service import Answer

GET = "http.request", {"path": "a"}
PUBLIC = {"X-Branch": "north", "X-Author": "ada", "X-Key-Version": "v2", "Idempotency-Key": "fixed"}


def check_sealed(api, service, header, value):
    shown = api.get("/connections/it")
    assert (shown["config"]["headers"][header], f"headers.{header}" in shown["secret_names"]) == ("[secret]", True)
    service.answer("/a", Answer(401, {"why": f"{SECRET} has expired"}))
    assert error(api, *GET)["details"]["body"] == {"why": "[secret] has expired"}
    assert service.received[-1].headers[header] == value
    row = Connection.objects.of(api.tenant).values().get()
    page = api.pages().get(f"/admin/connectors/connection/{row['id']}/edit/").text
    assert (header in page, SECRET in json.dumps([shown, row, page, api.get("/audit")], default=str)) == (True, False)


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("authorization", f"Key {SECRET}"),
        ("Ocp-Apim-Subscription-Key", SECRET),
        ("Cookie", f"sid={SECRET}; lang=en"),
        ("X-Partner", f"Bearer {SECRET}"),
    ],
)
def test_a_credential_header_is_a_secret(api, service, header, value):
    made = connect(api, "http", {"base_url": service.url, "headers": PUBLIC | {header: value}})
    assert made["config"]["headers"] == PUBLIC | {header: "[secret]"}
    check_sealed(api, service, header, value)


def test_a_sealed_header_is_kept_replaced_and_removed_through_the_config(api, service):
    config = connect(api, "http", {"base_url": service.url, "headers": {"X-Token": SECRET}})["config"]
    for headers in (config["headers"], {"X-Token": "the-next"}, {}):
        names = api.patch("/connections/it", {"config": config | {"headers": headers}})["secret_names"]
        result(api, *GET)
    assert ([sent.headers.get("X-Token") for sent in service.received], names) == ([SECRET, "the-next", None], [])
    assert refused_paths(api, connector="http", config=config) == ["config.headers.X-Token"]


def test_a_pasted_secret_is_trimmed(api, service):
    connect(api, "http", {"base_url": service.url}, {"api_key": f"\u00a0{SECRET} \n"})
    service.answer("/a", Answer(401, [SECRET]))
    assert (error(api, *GET)["details"]["body"], service.received[0].headers["X-API-Key"]) == (["[secret]"], SECRET)
    config = {"base_url": service.url}
    assert refused_paths(api, connector="http", config=config, secrets={"api_key": " "}) == ["secrets.api_key"]


def test_the_migration_seals_stored_headers_and_trims_stored_secrets(api, service):
    connect(api, "http", {"base_url": service.url})
    config = {"base_url": service.url, "headers": {"X-Auth": SECRET}}
    Connection.objects.of(api.tenant).update(config=config, sealed_secrets=secrets.seal({"api_key": "pasted "}))
    for _ in range(2):
        import_module("connectors.migrations.0002_seal_credentials").seal(apps, None)
    check_sealed(api, service, "X-Auth", SECRET)
    assert service.received[0].headers["X-API-Key"] == "pasted"


def test_rabbitmq_needs_tls_off_loopback(api):
    config, password = {"host": "broker.invalid", "username": "ada"}, {"password": SECRET}
    assert refused_paths(api, connector="rabbitmq", config=config, secrets=password) == ["config.tls"]
    connect(api, "rabbitmq", config | {"tls": True}, password)
    api.patch("/connections/it", {"config": config | {"host": "localhost"}})
    Connection.objects.of(api.tenant).update(config=config)
    assert "Set `tls` to true" in error(api, "amqp.publish", {"body": 1})["message"]
