"""From a reported failure to a stored reflection."""
