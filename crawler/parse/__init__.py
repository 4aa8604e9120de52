"""From bodies to documents, in worker processes. Only this package uses selectolax."""
