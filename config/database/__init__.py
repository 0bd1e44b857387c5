"""Django's PostgreSQL backend with clearer failures, and the embedded server."""
