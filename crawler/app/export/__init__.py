"""Tables and files out of a store."""
