"""Which encoder is best on the user's own pairs and queries."""
