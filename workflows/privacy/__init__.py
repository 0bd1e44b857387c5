"""How long data is kept: retention policies, legal holds, and the job that applies them."""
