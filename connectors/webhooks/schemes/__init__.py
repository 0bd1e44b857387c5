"""One module for each way of signing a webhook."""
