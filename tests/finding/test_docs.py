import re
from pathlib import Path

from django.urls import resolve

PAGE = Path(__file__).parents[2] / "docs/portal.md"


def test_the_table_of_lists_names_each_routes_filters():
    rows = re.findall(r"\| `(/[a-z-]+)` \| (.*) \|", PAGE.read_text())
    assert len(rows) > 10
    for route, filters in rows:
        declared = resolve(f"/api/v1{route}").func.cls.filterset_class.base_filters
        assert set(re.findall(r"`(\w+)`", filters)) == set(declared), route


def test_the_requests_on_the_page_are_answered(api):
    dashboard, search = re.findall(r"`GET (/\S+)`", PAGE.read_text())
    assert len(api.get(dashboard)["runs_over_time"]) == 24
    assert api.list(search) == []
