"""Request rate limits. Each web process counts in its own memory, so they cost no trip to the database.

A credential gets an allowance of its own once a request has shown it to be good. Until then its requests count
against their address, so making credentials up earns nothing, and strangers cannot use up a known client's share.
"""

import hashlib
import math
import threading
import time
from collections import OrderedDict

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from workflows.access import sessions
from workflows.web import proxy
from workflows.web.base import FOR_PROGRAMS, Middleware, refusal

BURST_SECONDS = 5  # so many seconds' worth of requests may come at once
_MOST_CLIENTS = 20_000  # of each kind. The one that has been quiet for longest is forgotten.
_WHOSE = {
    "token": "with this token",
    "ingress": "to this ingress",
    "session": "from this browser",
    "stranger": "without a valid credential from this address",
}


class Allowances:
    """The rate limiter's state: for each client, the time at which its full burst is available again."""

    def __init__(self) -> None:
        self._full_at: OrderedDict[bytes | str, float] = OrderedDict()
        self._lock = threading.Lock()

    def __contains__(self, client: bytes | str) -> bool:
        return client in self._full_at

    def wait(self, client: bytes | str, rate: int, now: float) -> float:
        """Seconds until the client may send its next request."""
        return max(0.0, self._full_at.get(client, now) - now + 1 / rate - BURST_SECONDS - 1e-6) if rate else 0.0

    def spend(self, client: bytes | str, rate: int, now: float) -> None:
        with self._lock:
            self._full_at[client] = max(self._full_at.pop(client, now), now) + (1 / rate if rate else 0)
            if len(self._full_at) > _MOST_CLIENTS:
                self._full_at.popitem(last=False)


allowances = {kind: Allowances() for kind in _WHOSE}
clock = time.monotonic


class RateLimits(Middleware):
    def __call__(self, request: HttpRequest) -> HttpResponse:
        rates, address, now = settings.STEPWELL_RATE_LIMITS, proxy.source(request), clock()
        kind, credential = _credential(request, address)
        known = credential in allowances[kind]
        counted, client = (kind, credential) if known else ("stranger", address)
        if wait := allowances[counted].wait(client, rates[counted], now):
            detail = f"There are more than {rates[counted]} requests a second {_WHOSE[counted]}. Nothing was done."
            response = refusal(request, 429, "rate_limited", detail)
            response["Retry-After"] = str(math.ceil(wait))
            return response
        if known:
            allowances[kind].spend(credential, rates[kind], now)
            return self.get_response(request)
        response = self.get_response(request)
        counted, client = (kind, credential) if _proved(kind, request, response) else ("stranger", address)
        allowances[counted].spend(client, rates[counted], now)
        return response


def _credential(request: HttpRequest, address: str) -> tuple[str, bytes]:
    path = request.path_info
    if path.startswith("/hooks/"):
        kind, text = "ingress", f"{address} {path.rstrip('/')}"  # others may know the path, but not the secret
    elif path.startswith(FOR_PROGRAMS):
        kind, text = "token", request.META.get("HTTP_AUTHORIZATION", "").partition(" ")[2].strip()
    else:
        kind, text = "session", request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
    return kind, hashlib.sha256(text.encode(errors="replace")).digest()


def _proved(kind: str, request: HttpRequest, response: HttpResponse) -> bool:
    if kind == "ingress":
        return response.status_code < 300
    return (getattr(request, "auth", None) if kind == "token" else sessions.member(request)) is not None
