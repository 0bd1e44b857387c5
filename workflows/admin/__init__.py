"""The operations portal. Its rows are read-only: every action goes through the same functions as the API."""

from workflows.admin import incidents, records, runs, workflows
from workflows.admin.site import site

__all__ = ["incidents", "records", "runs", "site", "workflows"]
