"""The registry in the portal."""
