"""The credentials among a connection's `headers`. Each is sealed as the secret `headers.<name>`, and the config, which
every viewer reads, has `[secret]` in its place."""

import re
from collections.abc import Iterator, Mapping

from connectors.secrets import HIDDEN, trimmed
from workflows.errors import Invalid
from workflows.language import data
from workflows.language.data import Json, JsonObject
from workflows.language.problems import Problem

_PREFIX = "headers."
_NAME = re.compile(
    r"auth(?!or(?!i[sz]))|token|secret|pass(w|ph|code|$)|pwd|credential|cookie|session|signature|jwt|bearer|hmac"
    r"|(?<!idempotency-)(?<!partition-)(?<!routing-)key",
    re.IGNORECASE,
)
_ABOUT_ONE = re.compile(r"(version|method|type|scheme|mode|algorithm|user|name|email|(key|user)-id)$", re.IGNORECASE)
_VALUE = re.compile(r"\s*(basic|bearer|token) +\S", re.IGNORECASE)


def split(config: JsonObject) -> tuple[JsonObject, dict[str, str]]:
    """The config to show, and the secrets that were taken out of it."""
    headers = _headers(config)
    given = {name: trimmed(data.as_text(value)) for name, value in headers.items() if value not in (None, HIDDEN)}
    found = {name: value for name, value in given.items() if value and _is_credential(name, value)}
    if not found:
        return config, {}
    shown = config | {"headers": headers | dict.fromkeys(found, HIDDEN)}
    return shown, {_PREFIX + name: value for name, value in found.items()}


def join(config: JsonObject, secrets: Mapping[str, Json]) -> tuple[JsonObject, JsonObject]:
    """The config with its headers' real values, and the other secrets."""
    others = {name: value for name, value in secrets.items() if not name.startswith(_PREFIX)}
    headers = _headers(config)
    real = {name: secrets.get(_PREFIX + name) for name, value in headers.items() if value == HIDDEN}
    if missing := [name for name, value in real.items() if value is None]:
        message = f"`{HIDDEN}` stands for a stored value, and this header has none. Give its value, or leave it out."
        raise Invalid(*(Problem("required", message, ("config", "headers", name)) for name in missing))
    return (config | {"headers": headers | real} if real else config), others


def parts(secrets: Mapping[str, str]) -> Iterator[str]:
    """What a service may echo of a header: the token after its scheme, or one cookie's value."""
    for value in (value for name, value in secrets.items() if name.startswith(_PREFIX)):
        yield value.rpartition(" ")[2]
        yield from re.findall(r'=\s*"?([^\s;,"=]{8,})', value)


def _is_credential(name: str, value: str) -> bool:
    return bool(_VALUE.match(value) or (_NAME.search(name) and not _ABOUT_ONE.search(name)))


def _headers(config: JsonObject) -> JsonObject:
    return headers if isinstance(headers := config.get("headers"), dict) else {}
