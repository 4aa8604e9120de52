"""Opening, running and reading a crawl, for the command line and the library alike."""
