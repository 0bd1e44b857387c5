"""The REST API. Views check the request's shape and call the same functions as the pages and the commands."""
