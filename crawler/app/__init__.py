"""One run of a crawl: `start.py` opens it, `reconcile.py` brings the store in line, `run.py` crawls."""
