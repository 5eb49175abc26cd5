"""WebFetch and the browser, and the guard on where they may go."""
