"""The service that the examples call through the connection `bank`. It keeps its books in memory."""

import json
import socketserver
import threading
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import Any

from workflows.language.data import JsonObject

Reply = tuple[HTTPStatus, JsonObject]

_POLICY_LIMIT = 50_000
_LARGEST_BODY = 1 << 20
_ID_PREFIXES = {
    "/payments": "pay",
    "/charges": "charge",
    "/refunds": "refund",
    "/reservations": "stock",
    "/releases": "release",
    "/shipments": "parcel",
    "/accounts": "account",
    "/closures": "closure",
    "/payroll": "payroll",
}


class Bank(ThreadingHTTPServer):
    """Listens on a free port of 127.0.0.1. It refuses the account `closed`, and shipments to the country `AQ`."""

    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._lock = threading.Lock()
        self._numbers = count(1001)
        self._created: dict[tuple[str, str], Reply] = {}

    def server_bind(self) -> None:
        """Binds without looking up the host's name, which takes many seconds on some machines."""
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = "127.0.0.1", self.server_address[1]

    @property
    def url(self) -> str:
        return f"http://{self.server_name}:{self.server_port}"

    def answer(self, path: str, body: JsonObject, idempotency_key: str | None) -> Reply:
        if path == "/checks/policy":
            if not isinstance(amount := body.get("amount"), int | float):
                return HTTPStatus.BAD_REQUEST, {"error": "`amount` must be a number."}
            return HTTPStatus.OK, {"covered": amount <= _POLICY_LIMIT, "limit": _POLICY_LIMIT}
        if path == "/checks/fraud":
            return HTTPStatus.OK, {"risk": "high" if "cash" in str(body.get("incident")).lower() else "low"}
        if path not in _ID_PREFIXES:
            return HTTPStatus.NOT_FOUND, {"error": f"There is no route {path}."}
        with self._lock:
            return self._create(path, body, idempotency_key)

    def _create(self, path: str, body: JsonObject, key: str | None) -> Reply:
        """Creates a record, once for each idempotency key. A refusal is not remembered."""
        if key and (path, key) in self._created:
            return self._created[path, key]
        if body.get("account") == "closed":
            return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": "The account is closed."}
        if body.get("country") == "AQ":
            return HTTPStatus.UNPROCESSABLE_ENTITY, {"error": "No carrier delivers to AQ."}
        reply = HTTPStatus.CREATED, body | {"id": f"{_ID_PREFIXES[path]}-{next(self._numbers)}"}
        if key:
            self._created[path, key] = reply
        return reply


class _Handler(BaseHTTPRequestHandler):
    server: Bank
    timeout = 10

    def do_POST(self) -> None:
        status, reply = self._reply()
        content = json.dumps(reply).encode()
        try:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)
        except ConnectionError:
            pass  # the caller gave up, and will ask again with the same key

    def _reply(self) -> Reply:
        try:
            length = int(self.headers.get("Content-Length", 0))
            body = json.loads(self.rfile.read(length) or "{}") if 0 <= length <= _LARGEST_BODY else None
        except ValueError:
            body = None
        if not isinstance(body, dict):
            return HTTPStatus.BAD_REQUEST, {"error": "The body must be a JSON object of at most 1 MiB."}
        return self.server.answer(self.path.partition("?")[0], body, self.headers.get("Idempotency-Key"))

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, because a run's history already shows each request."""
