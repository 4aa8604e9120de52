"""Fetching over HTTP, with aiohttp."""
