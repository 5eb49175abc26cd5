"""What was said: the log, its fold, and compaction."""
