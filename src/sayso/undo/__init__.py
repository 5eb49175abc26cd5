"""Snapshots of what each call changed, restoring them, and their reports."""
