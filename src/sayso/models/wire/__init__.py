"""HTTP to a provider: connections, retries, and what a failure means."""
