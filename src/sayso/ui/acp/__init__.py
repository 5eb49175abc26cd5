"""`sayso acp`: the agent inside an editor."""
