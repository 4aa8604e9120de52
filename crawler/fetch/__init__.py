"""HTTP. Only this package uses aiohttp."""
