"""From responses to facts, in worker processes. Only this package uses selectolax."""
