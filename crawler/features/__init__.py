"""One folder for each feature. The list is in `registry.py`, so a parser loads only those that it runs."""
