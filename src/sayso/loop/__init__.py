"""One turn: briefing, calls, guards, checks, receipt and sub-agents."""
