"""The HTTP side of the tool server."""
