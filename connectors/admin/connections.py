"""Connections in the portal."""
