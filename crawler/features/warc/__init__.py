"""Archives of what was fetched."""
