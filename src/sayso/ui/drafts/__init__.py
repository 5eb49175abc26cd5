"""Drafts as a person meets them: in the background, as attempts, and hunk by hunk."""
