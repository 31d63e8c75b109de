"""Sets MCP clients up to use Reflexion, undoes that, and examines what is there."""
