"""Learning from users' own text."""
