"""What stands between the network and the views: the proxy, rate limits, the content security policy and sign-in."""
