"""Database plumbing below the models: raw SQL, the database's clock, poolers and timeouts."""
