"""`stream-json`: a conversation as JSON Lines, out on stdout and in on stdin."""
