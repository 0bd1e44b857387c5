"""Stands between Stepwell and the tests' PostgreSQL, and can misbehave as a pooler or a network does."""

import contextlib
import socket
import socketserver
import threading

from django.conf import settings


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, *, swallow_notifications=False):
        super().__init__(("127.0.0.1", 0), _Pipe)
        self.swallow_notifications = swallow_notifications
        self.down = False
        self.silent = False  # it then swallows all that is sent, for good on the connections that it hits
        self.bytes_sent = 0  # to the database
        self.transactions = 0  # that have ended
        self.clients = []
        self.url = (
            f"postgresql://stepwell@127.0.0.1:{self.server_address[1]}/stepwell?sslmode=disable&gssencmode=disable"
        )
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _Pipe(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.down:
            return
        self.server.clients.append(self.request)
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with socket.socket(socket.AF_UNIX) as postgres, contextlib.suppress(OSError):
            postgres.connect(f"{settings.DATABASES['default']['HOST']}/.s.PGSQL.5432")
            threading.Thread(target=self._answers, args=(postgres,), daemon=True).start()
            swallowing = False
            while chunk := self.request.recv(65536):
                self.server.bytes_sent += len(chunk)
                if not (swallowing := swallowing or self.server.silent):
                    postgres.sendall(chunk)
            postgres.shutdown(socket.SHUT_RDWR)

    def _answers(self, postgres):
        with contextlib.suppress(OSError), postgres.makefile("rb") as stream:
            while head := stream.read(5):
                message = head + stream.read(int.from_bytes(head[1:]) - 4)
                self.server.transactions += message == b"Z\0\0\0\5I"
                if not (head.startswith(b"A") and self.server.swallow_notifications):
                    self.request.sendall(message)
