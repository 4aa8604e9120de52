"""Cookies by RFC 6265bis. Their text is their bytes read as Latin-1, so each goes back as it came."""
