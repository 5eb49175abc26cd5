"""What a user adds without changing sayso: instructions, skills, hooks and tools."""
