"""Model clients: each turns a request into one assistant message."""
