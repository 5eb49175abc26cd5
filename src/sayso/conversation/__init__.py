"""What the loop stands on: the event log, the prompt, the guards and the way to the tools."""
