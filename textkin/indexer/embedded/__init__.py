"""The embedded back end: records in SQLite, and the indexes derived from them."""
