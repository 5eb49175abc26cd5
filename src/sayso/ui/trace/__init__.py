"""A conversation after the fact: as a timeline, as JSON and as a page."""
