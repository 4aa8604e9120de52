"""From a request to a response. Only this package uses aiohttp."""
