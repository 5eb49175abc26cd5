"""The tool server's HTTP and MCP endpoints."""
