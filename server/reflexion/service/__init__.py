"""The use cases. Each is a blocking function of a `Workspace` and a request, behind every door."""
