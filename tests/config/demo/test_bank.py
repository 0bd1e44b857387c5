import json
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest

from config.demo.examples.bank import Bank


@pytest.fixture(scope="module")
def bank():
    with Bank() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def post(bank, path, body, key=None):
    with closing(HTTPConnection(bank.url.removeprefix("http://"))) as connection:
        connection.request("POST", path, body, {"Idempotency-Key": key} if key else {})
        reply = connection.getresponse()
        assert reply.headers["Content-Type"] == "application/json"
        return reply.status, json.load(reply)


def test_it_listens_on_loopback_and_logs_nothing(bank, capfd):
    assert bank.server_address[0] == "127.0.0.1"
    assert post(bank, "/payments", '{"amount": 5}')[0] == 201
    assert capfd.readouterr() == ("", "")


def test_one_idempotency_key_makes_one_payment(bank):
    ids = [post(bank, "/payments", "{}", key)[1]["id"] for key in ("a", "a", "b", None, None)]
    assert ids[0] == ids[1]
    assert len(set(ids)) == 4


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/payments", '{"account": "closed"}', 422),
        ("/shipments", '{"country": "AQ"}', 422),
        ("/payments", "{", 400),
        ("/payments", "[]", 400),
        ("/checks/policy", '{"amount": "5"}', 400),
        ("/loans", "{}", 404),
    ],
)
def test_a_refusal_says_why(bank, path, body, status):
    found, reply = post(bank, path, body)
    assert (found, list(reply)) == (status, ["error"])
