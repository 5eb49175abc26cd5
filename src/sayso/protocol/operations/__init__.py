"""The private API, `POST /workspace/NAME`: what the agent asks of the server besides tools."""
