"""Parsing bodies, in processes of their own."""
