"""Filters that several lists share."""

from workflows.finding.filters import TimeFilter

__all__ = ["TimeFilter"]
