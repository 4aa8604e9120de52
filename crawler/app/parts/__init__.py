"""A crawl of several parts in one state folder. Start at `whole.py`."""
