"""Running a page's scripts in the user's Chromium. Start reading at renderer.py."""
