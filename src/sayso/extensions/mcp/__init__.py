"""The user's MCP servers, as tools that pass the gate."""
