"""Reads a command line. It knows no rule."""
