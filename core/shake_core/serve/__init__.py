"""What hosts start: the core behind a plugin, the MCP server and the exit hook."""
