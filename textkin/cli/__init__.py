"""The `textkin` command. It parses, calls and formats; the work is done below it."""
