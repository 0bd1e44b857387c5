"""`docs/authors/testing.md` is true: its examples pass, and it names all that is public."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import pytest

from workflows import testing

ROOT = Path(__file__).parents[2]
GUIDE = (ROOT / "docs/authors/testing.md").read_text()


def blocks(language):
    return "\n".join(re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL))


@pytest.mark.parametrize("name", re.findall(r"^def (test_\w+)", blocks("python"), re.MULTILINE))
def test_the_example_passes(name, tmp_path, monkeypatch):
    (tmp_path / "claim.yaml").write_text(blocks("yaml"))
    monkeypatch.chdir(tmp_path)
    examples = {}
    exec(blocks("python"), examples)
    examples[name]()


def test_every_public_name_is_in_the_guide():
    names = set(testing.__all__)
    for value in (getattr(testing, name) for name in testing.__all__):
        if isinstance(value, type) and value.__module__.startswith("workflows.testing"):
            fields = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
            names |= {name for name in [*vars(value), *(field.name for field in fields)] if not name.startswith("_")}
    assert {name for name in names if not re.search(rf"[`.]{name}\b", GUIDE)} == set()


def test_importing_the_kit_loads_no_django_and_no_database_driver():
    script = "import sys, workflows.testing; print({'django', 'celery', 'psycopg'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).strip() == "set()"
