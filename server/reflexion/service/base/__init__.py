"""What every use case stands on: the workspace, the settings, arguments and files."""
