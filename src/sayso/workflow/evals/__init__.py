"""Measures sayso itself (`platform`), and any model on a suite of tasks (`suite`)."""
