"""The guided method: how a small model works in the loop."""
