"""Files into collections."""
