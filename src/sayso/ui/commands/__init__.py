"""The commands: `table` lists them, and each other file holds those of one subject."""
