"""The portal's pages about members, tokens, tenants and the audit log."""
