"""A draft, on the server's side: its private view of the folder, and taking its changes."""
