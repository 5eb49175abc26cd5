"""What sayso's two HTTP servers share: the token, the request guard, and listening on a port."""
