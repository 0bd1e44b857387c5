"""Where a request really comes from. A node speaks plain HTTP, so an `https` public address means a proxy in front."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from workflows.access import audit
from workflows.web.base import Middleware

_SCHEME = "wsgi.url_scheme"


class Proxy(Middleware):
    """Takes the client's address and scheme from a trusted proxy.

    It runs before `SecurityMiddleware`, which then redirects only what the proxy reports as plain HTTP. So a proxy that
    sends no scheme causes no redirect loop, and one that rewrites `Host` causes no wrong links.
    """

    def __call__(self, request: HttpRequest) -> HttpResponse:
        meta = request.META
        scheme, _, host = settings.STEPWELL_PUBLIC_URL.partition("://")
        if scheme == "https":
            said = meta.get("HTTP_X_FORWARDED_PROTO", "").partition(",")[0].strip().lower()
            meta[_SCHEME] = "http" if said == "http" else "https"
            if said or "HTTP_X_FORWARDED_FOR" in meta:
                meta["HTTP_HOST"] = host
            vars(request)["is_direct"] = _plain(meta.get("HTTP_HOST", "")) != _plain(host)
        client = _client(meta.get("REMOTE_ADDR", ""), meta.get("HTTP_X_FORWARDED_FOR", ""))
        meta["REMOTE_ADDR"] = str(client or "")
        earlier = audit.origin.set(audit.Origin(meta["REMOTE_ADDR"] or None))
        try:
            return self.get_response(request)
        finally:
            audit.origin.reset(earlier)

    def process_view(self, request: HttpRequest, *_: Any) -> None:
        """A request to the node's own address, as through a tunnel, gets links that lead back the same way."""
        if vars(request).get("is_direct"):
            request.META[_SCHEME] = "http"


def source(request: HttpRequest) -> str:
    """The key that rate limits count by: the client's address, or its /64 for IPv6, which one subscriber owns."""
    address: str = request.META.get("REMOTE_ADDR", "")
    return str(ip_network((address, 64), strict=False)) if ":" in address else address


def _plain(host: str) -> str:
    return host.lower().removesuffix(":443")


def _client(peer: str, forwarded: str) -> IPv4Address | IPv6Address | None:
    """Returns the rightmost untrusted address. Earlier ones can be forged."""
    client = _parse(peer)
    for hop in reversed(forwarded.split(",")) if forwarded else ():
        if not (client and any(client in network for network in settings.STEPWELL_TRUSTED_PROXIES)):
            break
        if (earlier := _parse(hop.strip()[:64])) is None:
            break
        client = earlier
    return client


@lru_cache(1024)
def _parse(text: str) -> IPv4Address | IPv6Address | None:
    """Parses an address, to which some proxies add the port."""
    bare = (
        text[1:].partition("]")[0] if text.startswith("[") else text.partition(":")[0] if text.count(":") == 1 else text
    )
    try:
        address = ip_address(bare.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
