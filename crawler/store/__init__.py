"""The state folder and its database. Only this package uses sqlite3, and it only keeps state."""
