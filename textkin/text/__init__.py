"""Text before it is a vector: checks, normalising, terms, sentences and passages."""
