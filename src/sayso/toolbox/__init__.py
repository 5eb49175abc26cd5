"""The tools, one subject a file."""
