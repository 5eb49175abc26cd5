"""Where a fetch or the browser may connect."""
