"""Questions about a crawl: its figures, what became of a URL, and what has changed."""
