"""Types, settings, URLs, and the rules that need no I/O and no clock. Start reading at `engine.py`."""
