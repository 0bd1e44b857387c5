"""Serves Unfold's inline colours and scripts as two files, which the content security policy allows.

Alpine.js compiles its attributes with `Function`, which needs `'unsafe-eval'`. Its build for strict policies cannot
read Unfold's expressions, and would still run any that was injected. So the expressions in Unfold's own templates are
served as functions, and `static/stepwell/alpine.js` hands Alpine those and no others.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import unfold
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import cache_control
from unfold.settings import get_config

_ATTRIBUTE = re.compile(
    r'(?<![\w-])(x-(?:anchor|bind|data|for|if|init|on|resize|show|text)|@)[\w:.-]*="((?:\{%.*?%\}|[^"])*)"'
)
_CONDITION = re.compile(r"\{% if [^%]*%\}(.*?)(?:\{% else %\}(.*?))?\{% endif %\}", re.DOTALL)
_FIRST_TAB = "{% tabs_primary_active inline_admin_formsets %}"  # without inlines, it is always the same one

_cached = cache_control(max_age=600)


@_cached
def expressions(request: HttpRequest) -> HttpResponse:
    return HttpResponse(_script(), content_type="text/javascript; charset=utf-8")


@_cached
def colours(request: HttpRequest) -> HttpResponse:
    shades = (
        f"  --color-{name}-{weight}: {value};\n"
        for name, weights in get_config()["COLORS"].items()
        for weight, value in weights.items()
    )
    return HttpResponse(f":root {{\n{''.join(shades)}}}\n", content_type="text/css")


@cache
def _script() -> str:
    entries = (
        f"[{json.dumps(' '.join(code.split()))}, async function (__self, scope) {{"
        f" with (scope) {{ __self.result = {code} }}; __self.finished = true; return __self.result }}],\n"
        for code in sorted(set(_unfolds_expressions()))
    )
    return f"const alpineExpressions = new Map([\n{''.join(entries)}]);\n"


def _unfolds_expressions() -> Iterator[str]:
    """The Alpine.js expressions in Unfold's templates.

    Those with a template variable are left out, because they belong to parts of Unfold that the portal does not use.
    """
    for template in Path(unfold.__file__).with_name("templates").rglob("*.html"):
        for directive, source in _ATTRIBUTE.findall(template.read_text()):
            for text in _variants(source.replace(_FIRST_TAB, "general")):
                code = text.rpartition(" in ")[2] if directive == "x-for" else text
                if code.strip() and "{{" not in code and "{%" not in code:
                    is_statement = re.match(r"\s*(if.*\(.*\)|(let|const)\s)", code)
                    yield f"(async()=>{{ {code} }})()" if is_statement else code


def _variants(source: str) -> Iterator[str]:
    if condition := _CONDITION.search(source):
        for branch in condition.groups(""):
            yield from _variants(source[: condition.start()] + branch + source[condition.end() :])
    else:
        yield source
