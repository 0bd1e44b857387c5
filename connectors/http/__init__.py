"""What the connectors that speak HTTP share: addresses, credentials, requests and replies."""
