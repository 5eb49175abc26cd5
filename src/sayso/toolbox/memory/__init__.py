"""Notes and summaries that outlast a conversation."""
