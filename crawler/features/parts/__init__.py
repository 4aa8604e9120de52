"""The parts of a split crawl, which pass links to each other through Redis and end together.

Each part's store is the truth. Redis holds only what the parts say again and again, so it may lose anything.
"""
