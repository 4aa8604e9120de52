"""What a user's handler sees and yields, and running it. Handlers run between parsing and settling."""
