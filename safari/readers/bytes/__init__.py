"""From a file's bytes to JSON records, rows or text."""
