"""The routes of tenants, members, tokens and the audit log."""
