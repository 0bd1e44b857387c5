"""Who may do what: tenants, members, roles, tokens, sessions, the audit log and the export of a case."""
