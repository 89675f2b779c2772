"""Stores and collections: records in SQLite, and the indexes derived from them."""
