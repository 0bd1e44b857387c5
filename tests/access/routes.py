"""Every route, as the URL configuration has it."""

import re
from dataclasses import dataclass

from django.urls import URLResolver, get_resolver

_PARAMETER = re.compile(r"\(\?P<(\w+)>(?:[^()]|\([^()]*\))*\)|<(?:(\w+):)?(\w+)>")


@dataclass(frozen=True)
class Route:
    shape: str  # like /api/v1/runs/{id}
    view: object
    kinds: dict  # each parameter's converter, if it has one

    def address(self, values):
        return self.shape.format_map(values)


def routes(patterns=None, before="/"):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        text = before + str(pattern.pattern).removeprefix("^").removesuffix("$").removesuffix("/?")
        if isinstance(pattern, URLResolver):
            yield from routes(pattern.url_patterns, text)
        else:
            shape = _PARAMETER.sub(lambda found: f"{{{found[1] or found[3]}}}", text).replace("\\", "")
            kinds = {found[1] or found[3]: found[2] for found in _PARAMETER.finditer(text)}
            yield Route(shape, pattern.callback, kinds)
