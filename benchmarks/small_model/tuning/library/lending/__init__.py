"""Books, members and loans for a village library."""
