"""The ways in which a request reaches a server. Start reading at exchange.py."""
