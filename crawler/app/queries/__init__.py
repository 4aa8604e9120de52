"""Answers drawn from a store. They work while its crawl runs."""
