"""Leads a small model through a request, one narrow question at a time."""
