"""The API client of the `push` and `export` commands, which need no database."""

import os
from argparse import ArgumentParser
from collections.abc import Iterator
from urllib.parse import urlsplit

import urllib3
from django.conf import settings
from django.core.management import BaseCommand, CommandError

from workflows.language.data import JsonObject

_API = "/api/v1"
_TIMEOUT = urllib3.Timeout(connect=10, read=60)


class Server:
    def __init__(self, url: str) -> None:
        self.url, self._token = url.rstrip("/"), os.environ.get("STEPWELL_TOKEN", "").strip()
        if not url.startswith(("http://", "https://")) or "@" in url:
            raise CommandError("--url must be like https://stepwell.example.com.")
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise CommandError("Set STEPWELL_TOKEN to an API token.")
        self._pool = urllib3.PoolManager(timeout=_TIMEOUT, retries=False)  # a redirect would take the token along

    def call(self, method: str, path: str, body: bytes | None = None) -> tuple[int, JsonObject]:
        try:
            reply = self._pool.request(
                method, f"{self.url}{_API}{path}", body=body, headers={"Authorization": f"Bearer {self._token}"}
            )
        except urllib3.exceptions.HTTPError as error:
            raise CommandError(f"Cannot reach {self.url}: {error.__cause__ or error}") from None
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict) or (reply.status >= 300 and "detail" not in answer):
            raise CommandError(f"{self.url} answered {reply.status}, and not as a Stepwell server does. Check --url.")
        if reply.status >= 300:
            raise CommandError(f"The server answered {reply.status} to {method} {path}: {answer['detail']}")
        return reply.status, answer

    def get(self, path: str) -> JsonObject:
        return self.call("GET", path)[1]

    def each(self, path: str) -> Iterator[JsonObject]:
        """Yields the rows of all pages. Only the query of `next` is used, so the token goes to no other address."""
        page = self.get(path)
        yield from page["results"]
        while page["next"]:
            page = self.get(f"{urlsplit(path).path}?{urlsplit(page['next']).query}")
            yield from page["results"]


class Command(BaseCommand):
    requires_system_checks = []

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--url",
            default=settings.STEPWELL_PUBLIC_URL,
            help="The server. Default: STEPWELL_PUBLIC_URL. The token is read from STEPWELL_TOKEN.",
        )
