"""Tools that open web pages."""
