"""Windows and their representations."""
