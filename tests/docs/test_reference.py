"""The generated tables are up to date, and the generator notices what the code has."""

import re

import pytest

from tests.docs.reference import REGION, ROOT, TABLES, codes, json_schema, meanings, regenerated
from workflows.language import limits

PAGES = {path: path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs").rglob("*.md"))}
REGIONS = [found for text in PAGES.values() for found in REGION.finditer(text)]


def test_each_table_has_one_place():
    assert sorted(found[2] for found in REGIONS) == sorted(TABLES)


@pytest.mark.parametrize("region", REGIONS, ids=lambda found: found[2])
def test_the_table_is_as_the_code_says(region):
    assert region[0] == regenerated(region[0]), "Run `make docs`."
    assert re.findall(r"^.*\|  \|$", region[3], re.MULTILINE) == [], "Write these rows' last cell in the page."


def test_a_stale_table_is_mended_and_keeps_its_meanings():
    stale = "| `STEPWELL_MAX_STEPS` | 7 | Ours |\n| `STEPWELL_GONE` | | Old |\n"
    mended = regenerated(f"<!-- generated: settings -->\n{stale}<!-- end -->")
    assert "| `STEPWELL_MAX_STEPS` | 2,000 | Ours |\n" in mended
    assert "| `STEPWELL_MAX_JSON_DEPTH` | 64 |  |\n" in mended
    assert "STEPWELL_GONE" not in mended


def test_every_field_has_a_row():
    schema = json_schema()
    names = {name for part in (schema, *schema["$defs"].values()) for name in part["properties"]} - {"kind"}
    assert {name for name in names if f"| `{name}` |" not in PAGES[ROOT / "docs/authors/fields.md"]} == set()


def test_every_limit_has_a_row_with_its_default():
    for limit in (value for value in vars(limits).values() if isinstance(value, limits.Limit)):
        assert f"| `{limit.setting}` | {limit.value:,} |" in PAGES[ROOT / "docs/operators/settings.md"]


def test_each_way_of_making_an_error_is_found():
    assert {"endless_loop", "syntax", "unknown_keyword"} <= set(codes("Problem"))
    assert {"run_ended", "repeats_writes"} <= set(codes("Refused"))
    assert {"timeout", "no_route", "http_error"} <= set(meanings(TABLES["failures"]("")))
