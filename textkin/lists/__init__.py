"""Work on whole lists of texts: matching, classifying, clustering and deduplicating."""
