"""Scopes narrow a token to reading or writing, everywhere or in one resource of the API."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from django.urls import URLPattern, URLResolver, get_resolver

from workflows.errors import invalid
from workflows.language.problems import did_you_mean, printable

EXPLANATION = "A scope is `read` or `write`, or one of them for a resource, like `runs:write`."


def allow(scopes: Sequence[str], resource: str, *, writes: bool) -> bool:
    """Whether the scopes permit the request. An empty list permits everything, and `write` includes `read`."""
    verbs = ("write",) if writes else ("read", "write")
    return not scopes or any(scope in scopes for verb in verbs for scope in (verb, f"{resource}:{verb}"))


def include(wider: Sequence[str], narrower: Sequence[str]) -> bool:
    parts = (scope.rpartition(":") for scope in narrower or ["write"])
    return all(allow(wider, resource, writes=verb == "write") for resource, _, verb in parts)


def check(scopes: Iterable[str]) -> None:
    known = ["read", "write", *(f"{resource}:{verb}" for resource in resources() for verb in ("read", "write"))]
    for scope in scopes:
        if scope not in known:
            hint = did_you_mean(scope, known) or f" {EXPLANATION}"
            raise invalid("scopes", f"There is no scope `{printable(scope, 60)}`.{hint}")


@cache
def resources() -> list[str]:
    return sorted(set(_resources(get_resolver().url_patterns)))


def _resources(routes: Iterable[URLPattern | URLResolver]) -> Iterator[str]:
    for route in routes:
        if isinstance(route, URLResolver):
            yield from _resources(route.url_patterns)
        elif view := getattr(route.callback, "cls", None):
            options = getattr(route.callback, "initkwargs", {})
            if name := options.get("basename") or getattr(view, "basename", None):
                yield name
