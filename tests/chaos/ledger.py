"""The outside world. It honours idempotency keys as a payment service does, and remembers every request."""

import contextlib
import json
import sys
import threading
import time
import zlib
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Entry:
    """A request. A webhook's effect is its type, and its key is its `webhook-id`."""

    ref: str
    effect: str
    key: str
    amount: int
    at: float
    port: int  # the sender's, which tells what process it was


class Ledger(ThreadingHTTPServer):
    """It books a request first and answers afterwards, so a sender that dies in between has had its effect."""

    request_queue_size = 1024

    def __init__(self, *, flaky=False):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.flaky = f"http://127.0.0.1:{self.server_port}", flaky
        self.entries, self.held = [], []
        self._times = {}  # of the requests with each key
        self._holders, self._changed = [], threading.Condition()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    @contextlib.contextmanager
    def holding(self, chosen):
        """Meanwhile the calls that this function picks are not answered, and `held` lists them."""
        with self._changed:
            self._holders.append(chosen)
        try:
            yield
        finally:
            with self._changed:
                self._holders.remove(chosen)
                self._changed.notify_all()

    def look_up(self, key):
        """What it answers to a call with this key, if it has booked one."""
        found = next((entry for entry in self.entries if entry.key == key), None)
        return found and {"ref": found.ref, "effect": found.effect, "amount": found.amount}

    def is_alone(self, entry):
        """Whether it is the only request with its key so far."""
        return len(self._times[entry.key]) == 1

    def repeated_at(self, entry):
        """When its key first came again."""
        return next((at for at in self._times[entry.key] if at > entry.at), None)

    def book(self, entry, *, call):
        """Gives the status to answer with."""
        with self._changed:
            self.entries.append(entry)
            first = entry.key not in self._times
            self._times.setdefault(entry.key, []).append(entry.at)
            if call:
                self.held.append(entry)
                self._changed.wait_for(lambda: not any(chosen(entry) for chosen in self._holders))
                self.held.remove(entry)
        luck = zlib.crc32(f"{entry.ref} {entry.effect}".encode()) % 100
        if self.flaky:
            time.sleep(luck / 2000)
        if first and entry.effect == "wire":
            return 422  # which needs an operator
        return 503 if first and self.flaky and luck < 4 else 200

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # which is a sender that was killed
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        sent, call = json.loads(body), self.path == "/effects"
        if call:
            about = sent["ref"], sent["effect"], self.headers["Idempotency-Key"], sent["amount"]
        else:
            about = sent["data"]["business_key"], sent["type"], self.headers["webhook-id"], 0
        self.send_response_only(self.server.book(Entry(*about, time.time(), self.client_address[1]), call=call))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)
