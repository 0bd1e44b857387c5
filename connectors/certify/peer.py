"""A service on loopback that behaves badly, in whatever protocol its client speaks."""

import contextlib
import re
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

HOST = "127.0.0.1"
_GREETING_SECONDS = 0.25  # a client that has not spoken by then is waiting for the server to begin


@dataclass
class Peer:
    act: Callable[["Peer", socket.socket], object]  # once a client has made its request, or waits for a greeting
    port: int = 0
    received: list[bytes] = field(default_factory=list)  # one for each connection
    bytes_sent: int = 0
    done: threading.Event = field(default_factory=threading.Event)

    @property
    def got_http(self) -> bool:
        return any(re.match(rb"[A-Z]+ \S+ HTTP/1", request) for request in self.received)

    @contextlib.contextmanager
    def serving(self) -> Iterator[None]:
        peer = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                with contextlib.suppress(OSError):
                    peer.received.append(_request(self.request))
                    peer.act(peer, self.request)

        with socketserver.ThreadingTCPServer((HOST, 0), Handler) as server:
            server.daemon_threads, self.port = True, server.server_address[1]
            threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
            try:
                yield
            finally:
                self.done.set()
                server.shutdown()


def _request(sock: socket.socket) -> bytes:
    """Reads a whole HTTP request, because closing a socket with unread bytes would destroy the reply."""
    sock.settimeout(_GREETING_SECONDS)
    received = b""
    with contextlib.suppress(TimeoutError):
        while chunk := sock.recv(1 << 16):
            received += chunk
            head, blank, body = received.partition(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            if b" HTTP/1" not in head or (blank and len(body) >= (int(length[1]) if length else 0)):
                break
    sock.settimeout(None)
    return received


def answering(status: int, body: bytes = b"{}", header: str = "Cache-Control: no-store") -> Peer:
    head = f"HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nContent-Length: {len(body)}\r\n{header}\r\n"
    return Peer(lambda _, sock: sock.sendall(f"{head}Connection: close\r\n\r\n".encode() + body))


def flooding(most: int) -> Peer:
    def flood(peer: Peer, sock: socket.socket) -> None:
        sock.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if peer.got_http else b"")
        lines = (b"220-" + b"x" * 1018 + b"\r\n") * 64  # a line-based protocol takes these for an unfinished greeting
        while peer.bytes_sent < most:
            sock.sendall(lines)
            peer.bytes_sent += len(lines)

    return Peer(flood)
