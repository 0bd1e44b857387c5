"""Which addresses a call may reach. It keeps workflow authors out of the private network (SSRF)."""

from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

from django.conf import settings

_NAT64 = IPv6Network("64:ff9b::/96")

only: ContextVar[frozenset[tuple[str, int]]] = ContextVar("only")  # where it is set, nothing else may be reached


def is_allowed(host: str, port: int) -> bool:
    """Whether a call may connect to `host`, which is a resolved IP address."""
    if (confined := only.get(None)) is not None:
        return (host, port) in confined
    address = _unwrapped(ip_address(host.partition("%")[0]))
    public = address.is_global and not address.is_multicast and not address.is_reserved
    if isinstance(address, IPv6Address) and address.is_site_local:
        public = False
    listed = any(address in network for network in settings.STEPWELL_ALLOWED_NETWORKS)
    return public or listed or f"{address}:{port}" == settings.STEPWELL_DEMO_BANK


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address inside an IPv6 one, if it has one, and otherwise the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(int(address) & 0xFFFFFFFF)
    return address.ipv4_mapped or address.sixtofour or address
