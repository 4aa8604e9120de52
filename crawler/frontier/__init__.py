"""What is still to be fetched, and when. `local.py` shows how the parts fit."""
