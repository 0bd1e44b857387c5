"""Tenants, members, tokens and the audit log."""
