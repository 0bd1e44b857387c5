"""The guarded HTTP client: it vets the address where the socket opens, follows no redirect, and bounds its reads."""

import contextlib
import http.client
import os
import socket
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import urllib3
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import DecodeError, HTTPError

from connectors import addresses
from workflows.language import limits
from workflows.tools import Context, ToolError

_TIME_IS_UP = "the attempt's time is up"
_CONNECT_SECONDS = 10  # for each of a name's addresses. The attempt's deadline bounds all the rest.


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]  # with lower-case names
    body: bytes | None  # None if it is too large, or cannot be decompressed


class _Exchange:
    """One request. At its deadline another thread shuts its socket: a timeout per read lets a reply drip for ever."""

    def __init__(self) -> None:
        self.sent = False
        self.aborted = False
        self._socket: socket.socket | None = None
        self._lock = threading.Lock()

    def watch(self, sock: socket.socket | None) -> None:
        with self._lock:
            if self._socket:
                self._socket.close()
            self._socket = sock and socket.socket(fileno=os.dup(sock.fileno()))  # TLS takes the original's place
            if sock and self.aborted:
                raise TimeoutError(_TIME_IS_UP)

    def abort(self) -> None:
        with self._lock, contextlib.suppress(OSError):
            self.aborted = True
            if self._socket:
                self._socket.shutdown(socket.SHUT_RDWR)


class _Current(threading.local):
    exchange: _Exchange


_current = _Current()


class _WholeLines:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def readline(self, limit: int) -> bytes:
        line: bytes = self._stream.readline(limit)
        if not line.endswith(b"\n") and len(line) < limit:
            raise http.client.RemoteDisconnected("the service closed the connection without a whole reply")
        return line


class _Response(http.client.HTTPResponse):
    def begin(self) -> None:
        """The standard library takes a connection that is cut during the headers for an empty reply."""
        stream, self.fp = self.fp, _WholeLines(self.fp)  # type: ignore[assignment]
        super().begin()
        self.fp = stream


class _Http(HTTPConnection):
    response_class = _Response

    def _new_conn(self) -> socket.socket:
        found = socket.getaddrinfo(self._dns_host.strip("[]"), self.port, type=socket.SOCK_STREAM)
        allowed = [entry for entry in found if addresses.is_allowed(str(entry[4][0]), self.port)]
        if not allowed:
            message = f"`{self.host}` is a private address ({found[0][4][0]})."
            raise ToolError("address_refused", f"{message} To allow it, add it to STEPWELL_ALLOWED_NETWORKS.")
        for entry in allowed[:-1]:
            with contextlib.suppress(OSError):
                return _connect(entry)
        return _connect(allowed[-1])

    def send(self, data: Any) -> None:
        if self.sock is None:
            self.connect()
        if not _current.exchange.sent:
            _current.exchange.watch(self.sock)
            _current.exchange.sent = True
        super().send(data)


class _Https(_Http, HTTPSConnection):
    pass


def _connect(entry: Any) -> socket.socket:
    sock = socket.socket(*entry[:3])
    try:
        _current.exchange.watch(sock)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(_CONNECT_SECONDS)
        sock.connect(entry[4])
        sock.settimeout(None)
    except OSError:
        sock.close()
        raise
    return sock


class _HttpPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Http


class _HttpsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _Https


_pools = urllib3.PoolManager(num_pools=32, maxsize=128, retries=False, timeout=urllib3.Timeout(connect=None, read=None))
_pools.pool_classes_by_scheme = {"http": _HttpPool, "https": _HttpsPool}


def send(method: str, url: str, headers: Mapping[str, str], body: bytes | None, context: Context) -> Reply:
    exchange = _current.exchange = _Exchange()
    context.on_abort(exchange.abort)
    try:
        response = _pools.urlopen(method, url, redirect=False, headers=headers, body=body, preload_content=False)
        content = _read(response)
        if exchange.aborted:  # a reply that ends when its connection does would look whole
            raise TimeoutError(_TIME_IS_UP)
    except (HTTPError, http.client.HTTPException, OSError) as error:
        cause = error.args[-1] if error.args and isinstance(error.args[-1], Exception) else error
        host = urllib3.util.parse_url(url).netloc
        raise ToolError(
            "connection_error", f"The request to {host} failed: {cause}", transient=True, unknown=exchange.sent
        ) from None
    finally:
        exchange.watch(None)
    return Reply(response.status, {name.lower(): response.headers[name] for name in response.headers}, content)


def _read(response: urllib3.BaseHTTPResponse) -> bytes | None:
    content = bytearray()
    with contextlib.suppress(DecodeError):
        while len(content) <= limits.DATA_BYTES.value:
            if not (chunk := response.read(1 << 16)):
                return bytes(content)
            content += chunk
    response.close()
    response.release_conn()
    return None
