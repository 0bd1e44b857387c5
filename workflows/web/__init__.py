"""Sign-in and all middleware: proxies, tenants, rate limits, repeated forms, errors and the security policy."""
