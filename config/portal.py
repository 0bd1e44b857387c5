"""The portal's look and its menu."""

from typing import Any

from django.templatetags.static import static
from django.urls import reverse_lazy


def _item(title: str, icon: str, view: str) -> dict[str, Any]:
    return {"title": title, "icon": icon, "link": reverse_lazy(view)}


_TEAL = ["98.4% .014", "95.3% .051", "91% .096", "85.5% .138", "77.7% .152", "66% .12", "51.1% .096", "45% .083"]
_TEAL += ["40% .072", "35% .06", "27.7% .046"]

UNFOLD = {
    "SITE_TITLE": "Stepwell",
    "SITE_HEADER": "Stepwell",
    "SITE_URL": None,
    "SITE_ICON": lambda request: static("stepwell/logo.svg"),
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": lambda request: static("stepwell/logo.svg")}],
    "SHOW_HISTORY": False,
    "STYLES": [lambda request: static("stepwell/portal.css")],
    "SCRIPTS": [lambda request: static("stepwell/portal.js")],
    "COLORS": {
        "primary": {
            str(weight): f"oklch({shade} 190)"
            for weight, shade in zip((50, *range(100, 1000, 100), 950), _TEAL, strict=True)
        }
    },
    "SIDEBAR": {
        "navigation": [
            {
                "items": [
                    _item("Overview", "space_dashboard", "admin:index"),
                    _item("Runs", "conversion_path", "admin:workflows_run_changelist"),
                    _item("Incidents", "report", "admin:workflows_incident_changelist"),
                    _item("Workflows", "account_tree", "admin:workflows_workflow_changelist"),
                    _item("Inbox", "inbox", "inbox:list"),
                ]
            },
            {
                "title": "System",
                "separator": True,
                "items": [
                    _item("Members", "group", "admin:workflows_member_changelist"),
                    _item("Audit log", "history", "admin:workflows_auditentry_changelist"),
                    _item("Dead letters", "unsubscribe", "admin:workflows_deadletter_changelist"),
                    _item("API reference", "api", "api-docs"),
                ],
            },
        ]
    },
}
