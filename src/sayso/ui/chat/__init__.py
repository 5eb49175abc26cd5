"""`sayso serve --chat`: conversations over HTTP."""
