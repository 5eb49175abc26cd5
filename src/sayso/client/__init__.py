"""The way to the tool server: its launcher, calls, and typed operations."""
