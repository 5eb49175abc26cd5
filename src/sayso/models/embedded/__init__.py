"""The small model that sayso runs itself."""
