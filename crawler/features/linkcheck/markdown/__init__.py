"""Checking the links of Markdown sources, as GitHub shows them. The files to check are the crawl's seeds."""
