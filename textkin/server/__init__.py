"""The HTTP service. It parses, calls and formats; the work is done below it."""
