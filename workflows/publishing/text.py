"""A version as text that can be edited and saved again."""

import re

import yaml

from workflows.language.data import JsonObject
from workflows.models import WorkflowVersion

_PLAIN = re.compile(r"[A-Za-z_$/][ -~]*")  # YAML 1.2 reads numbers that this library's 1.1 would leave unquoted


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if _PLAIN.fullmatch(text) else '"')


_Dumper.add_representer(str, _text)


def as_yaml(document: JsonObject) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)


def of(version: WorkflowVersion) -> str:
    """The version's source text, or generated YAML if it was written as a Python class."""
    return as_yaml(version.definition) if version.from_class else version.source
