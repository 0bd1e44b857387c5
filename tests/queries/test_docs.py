import re
from pathlib import Path

from django.urls import resolve

PAGE = Path(__file__).parents[2] / "docs/operators/portal.md"


def test_the_api_reference_names_each_lists_filters(api):
    paths = api.get("/openapi.json")["paths"]
    lists = {path: resolve(path).func.cls for path in paths if re.fullmatch("/api/v1/[a-z-]+", path)}
    filters = {path: view.filterset_class for path, view in lists.items() if getattr(view, "filterset_class", None)}
    assert len(filters) > 20
    for path, declared in filters.items():
        assert set(declared.base_filters) <= {each["name"] for each in paths[path]["get"]["parameters"]}, path


def test_the_requests_on_the_page_are_answered(api):
    dashboard, search = re.findall(r"`GET (/\S+)`", PAGE.read_text())
    assert len(api.get(dashboard)["runs_over_time"]) == 24
    assert api.list(search) == []
