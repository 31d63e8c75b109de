"""MCP over Streamable HTTP, for callers that hold a token instead of the database's password."""
