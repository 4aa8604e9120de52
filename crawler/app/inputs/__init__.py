"""The lists that a user hands us: seeds, known URLs and hosts to block."""
